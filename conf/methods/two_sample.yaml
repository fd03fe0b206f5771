# Tests that samples `x` and `y` have one centre.
student: t_test(x, y, equal_var=True)
welch: t_test(x, y)
yuen: t_test(x, y, trim=0.2)
wilcoxon: wilcoxon_test(x, y)
