# The answers of mmrm, geepack and fixest, a line for each case of designs.py.
# Usage: Rscript expected.R FOLDER [MODEL ...] > expected.jsonl
folder <- commandArgs(TRUE)[1]
cases <- read.csv(file.path(folder, "cases.csv"), row.names = 1)
if (length(commandArgs(TRUE)) > 1) cases <- cases[cases$model %in% commandArgs(TRUE)[-1], ]
invisible(Sys.setlocale("LC_COLLATE", "C"))
some <- function(values) values[2:3]
slopes <- function(fit) diag(length(coef(fit)))[2:3, ]

fitters <- list(
  mmrm = function(case, data) {
    data <- transform(data, g = factor(g), visit = factor(t))
    term <- c(unstructured = "us", ar1 = "ar1", exchangeable = "cs")[case$kind]
    formula <- as.formula(sprintf("%s + %s(visit | g)", case$formula, term))
    fit <- function(...) mmrm::mmrm(formula, data, reml = case$reml == "True", ...)
    default <- fit()
    # Newton's steps from the default's estimates, which are good to only three or four digits.
    theta <- default$theta_est
    for (step in 1:4) theta <- theta - solve(default$tmb_object$he(theta), c(default$tmb_object$gr(theta)))
    tight <- function(...) fit(start = theta, optimizer = "nlminb", ...)
    tests <- function(fit) {
      table <- coef(summary(fit))
      list(se = some(table[, 2]), df = some(table[, 3]),
           joint = unlist(mmrm::df_md(fit, slopes(fit))[c("f_stat", "denom_df")]))
    }
    best <- tight()
    found <- c(list(loglik = logLik(best), default_loglik = logLik(default), coef = some(coef(best)),
                    covariance = best$cov[1, 1:2]), tests(best))
    if (case$reml == "True") {
      adjusted <- tests(tight(method = "Kenward-Roger", vcov = "Kenward-Roger-Linear"))
      found[c("kr_se", "kr_joint")] <- adjusted[c("se", "joint")]
    }
    found
  },
  gee = function(case, data) {
    data <- data[order(data$g, data$t), ]
    if (is.null(data[["o"]])) data$o <- 0
    formula <- as.formula(paste(case$formula, "+ offset(o)"))
    fit <- geepack::geeglm(formula, get(case$family)(case$link), data, id = g, waves = t, corstr = case$kind,
                           control = geepack::geese.control(epsilon = 1e-10, maxit = 200))
    stopifnot(fit$geese$error == 0)
    list(coef = some(coef(fit)), se = some(sqrt(diag(vcov(fit)))), classic_se = some(sqrt(diag(fit$geese$vbeta.naiv))),
         scale = fit$geese$gamma, correlation = sum(fit$geese$alpha))
  },
  feols = function(case, data) {
    formula <- as.formula(gsub(":", "^", case$formula))
    vcov <- list(classic = "iid", HC1 = "hetero", cluster = ~g)[[case$kind]]
    weights <- if (!is.null(data[["w"]])) ~w
    fit <- fixest::feols(formula, data, vcov = vcov, weights = weights, fixef.tol = 1e-11, nthreads = 1)
    list(coef = coef(fit), se = fixest::se(fit), df = fixest::degrees_freedom(fit, "t"), n = nobs(fit),
         r_squared = fixest::r2(fit, c("r2", "wr2")))
  }
)

as_json <- function(key, values) {
  digits <- if (grepl("loglik", key)) "%.12g" else "%.7g"
  numbers <- ifelse(is.finite(values), sprintf(digits, as.numeric(values)), "NaN")
  sprintf('"%s":[%s]', key, paste(numbers, collapse = ","))
}

for (name in rownames(cases)) {
  data <- read.csv(file.path(folder, paste0(name, ".csv")), stringsAsFactors = TRUE)
  found <- tryCatch(suppressWarnings(suppressMessages(fitters[[cases[name, "model"]]](cases[name, ], data))),
                    error = function(e) list(error = 1))
  cat(sprintf('{"case":"%s",%s}\n', name, paste(mapply(as_json, names(found), found), collapse = ",")))
}
