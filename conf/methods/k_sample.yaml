# Tests that `y` has one centre in every `group`.
anova: anova(y, group)
welch: anova(y, group, kind="welch")
brown_forsythe: anova(y, group, kind="brown-forsythe")
kruskal: kruskal_test(y, group)
