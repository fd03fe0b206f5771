# Writes the files beside it: Rscript make.R
library(haven)
trial <- tibble::tibble(
  arm = labelled(c(2, 2, 1, 1, 3, 3), c(placebo = 1, low = 2, high = 3, unused = 9)),
  age = labelled(c(20, 35, 41, 52, 90, NA), c(refused = 99)),
  died = labelled(c(1, 0, 1, 1, 0, 1), c(censored = 0, died = 1)),
  site = c("Köln", "Bonn", NA, "Bonn", "NA", "Köln"),
  day = as.Date("2024-01-01") + c(0, 1, 2, 3, 4, NA),
  y = c(1, 2, 3, 5, 8, 9)
)
write_dta(trial, "trial.dta")
saveRDS(trial, "trial.rds")
save(trial, file = "trial.RData")
trial$age <- labelled_spss(c(20, 35, 41, 52, 90, 99), c(refused = 99), na_values = 99)
write_sav(trial, "trial.sav")
saveRDS(trial, "spss.rds")
plain <- data.frame(x = c(0.1, NA), word = c("b", NA))
write_xpt(plain, "plain.xpt")
suppressWarnings(write_sas(plain, "plain.sas7bdat"))
saveRDS(data.frame(
  level = factor(c("lo", "hi", NA), c("lo", "hi")), block = factor(c(10, 2, 2)),
  count = c(1L, NA, 3L), long = bit64::as.integer64(c(-5, NA, 2^40)),
  flag = c(TRUE, NA, FALSE), row.names = c("u", "v", "w")
), "factors.rds")
save(trial, plain, file = "two.rda")
