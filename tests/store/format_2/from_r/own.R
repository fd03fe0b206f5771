shifted <- function(x) mean(x) + mean(read.csv("offsets.csv")$v)
