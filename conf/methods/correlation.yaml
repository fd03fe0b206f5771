# Tests that `x` and `y` are not associated.
pearson: cor_test(x, y)
spearman: cor_test(x, y, method="spearman")
kendall: cor_test(x, y, method="kendall")
