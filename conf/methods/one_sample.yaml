# Tests that a sample `x` is centred on 0.
t: t_test(x)
wilcoxon: wilcoxon_test(x)
sign: sign_test(x)
