# The answers of lmerTest, pbkrtest and glmer, a line for each case of designs.py.
# Usage: python designs.py FOLDER && Rscript expected.R FOLDER > expected.jsonl
suppressMessages(library(lmerTest))
folder <- commandArgs(TRUE)[1]
cases <- read.csv(file.path(folder, "cases.csv"), row.names = 1)
tight <- list(rhoend = 1e-10, maxfun = 1e5)
quietly <- function(value) suppressWarnings(suppressMessages(value))
warns <- function(fit) {
  any(grepl("failed to converge", fit@optinfo$conv$lme4$messages)) || fit@optinfo$conv$opt != 0
}

linear <- function(case, data) {
  arguments <- list(as.formula(case$formula), data, REML = case$reml == "True", weights = data[["w"]])
  default <- do.call(lme4::lmer, arguments)
  control <- lmerControl(optimizer = "bobyqa", optCtrl = tight)
  fit <- do.call(lmer, c(arguments, list(control = control)))
  table <- coef(summary(fit))
  slopes <- diag(nrow(table))[-1, , drop = FALSE]
  found <- c(common(fit, default), list(df = table[, "df"]))
  if (nrow(slopes)) found$joint <- unlist(contest(fit, slopes)[c("F value", "DenDF")])
  if (isREML(fit) && is.null(data[["w"]])) try(silent = TRUE, {
    table <- coef(summary(fit, ddf = "Kenward-Roger"))
    found$kr_se <- table[, 2]
    found$kr_df <- table[, "df"]
    if (nrow(slopes)) found$kr_joint <- unlist(pbkrtest::KRmodcomp(fit, slopes)$stats[c("Fstat", "ddf")])
  })
  if (!is.null(data$recipe)) for (type in 2:3) {
    found[[paste0("type", type)]] <- t(anova(fit, type = type)[c("F value", "DenDF")])
    found[[paste0("kr_type", type)]] <- t(anova(fit, type = type, ddf = "Kenward-Roger")[c("F value", "DenDF")])
  }
  if (!is.null(data$recipe)) found$car_type2 <- with(car::Anova(fit, type = 2), Chisq / Df)
  found
}

generalized <- function(case, data) {
  family <- get(case$family)(case$link)
  arguments <- list(as.formula(case$formula), data, family, nAGQ = case$quadrature,
                    weights = data[["w"]], offset = data[["o"]])
  control <- glmerControl(optimizer = "bobyqa", optCtrl = tight, tolPwrss = 1e-13)
  default <- do.call(glmer, arguments)
  fit <- tryCatch(do.call(glmer, c(arguments, list(control = control))), error = function(e) default)
  # glmer skips the Hessian of a singular fit, so it is taken here of glmer's own deviance.
  deviance <- do.call(glmer, c(arguments, list(control = control, devFunOnly = TRUE)))
  theta <- getME(fit, "theta")
  hessian <- optimHess(c(theta, fixef(fit)), deviance)
  se <- sqrt(2 * diag(MASS::ginv(hessian, 1e-10)))[-seq_along(theta)]
  modifyList(common(fit, default), list(se = se))
}

common <- function(fit, default) {
  components <- as.data.frame(VarCorr(fit))
  list(loglik = logLik(fit), default_loglik = logLik(default), default_warns = warns(default),
       coef = fixef(fit), se = sqrt(diag(as.matrix(vcov(fit)))), singular = isSingular(fit),
       variances = sort(components$vcov[is.na(components$var2)]), fitted = fitted(fit)[1:2])
}

as_json <- function(key, values) {
  digits <- if (grepl("loglik", key)) "%.12g" else "%.7g"
  numbers <- ifelse(is.finite(values), sprintf(digits, as.numeric(values)), "NaN")
  sprintf('"%s":[%s]', key, paste(numbers, collapse = ","))
}

for (name in rownames(cases)) {
  data <- read.csv(file.path(folder, paste0(name, ".csv")), stringsAsFactors = TRUE)
  for (group in intersect(c("g", "h", "school", "replicate"), names(data))) data[[group]] <- factor(data[[group]])
  fitter <- if (cases[name, "family"] == "gaussian") linear else generalized
  found <- tryCatch(quietly(fitter(cases[name, ], data)), error = function(e) list(error = 1))
  cat(sprintf('{"case":"%s",%s}\n', name, paste(mapply(as_json, names(found), found), collapse = ",")))
}
