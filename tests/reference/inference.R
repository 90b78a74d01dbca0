# Writes inference.json. From the project's root: Rscript tests/reference/inference.R
suppressMessages({
  library(MASS); library(sandwich); library(pROC); library(rms); library(brglm2); library(nnet)
})
source("tests/reference/loans.R")
d$branch <- seq_len(nrow(d)) %% 40
plain <- function(x) unname(as.matrix(x))
errors <- function(covariance) unname(sqrt(diag(covariance)))
types <- c(HC0 = "HC0", HC1 = "HC1", HC2 = "HC2", HC3 = "HC3")

robust_tests <- function(fit, test) {
  if (test == "F") car::Anova(fit, vcov. = vcovHC(fit, type = "HC1"))
  else car::Anova(fit, vcov. = vcovHC(fit, type = "HC1"), test.statistic = "Wald")
}
studied <- function(fit, test) list(
  robust = lapply(types, function(type) errors(vcovHC(fit, type = type))),
  clustered = c(
    list(default = errors(vcovCL(fit, cluster = d$branch))),
    lapply(types, function(type) errors(vcovCL(fit, cluster = d$branch, type = type)))
  ),
  tests = plain(na.omit(car::Anova(fit, test.statistic = test)[c("Df", if (test == "F") "F value" else "LR Chisq")])),
  wald = plain(na.omit(robust_tests(fit, test)[1:3])),
  leverage = unname(hatvalues(fit)[1:10]),
  cook = unname(cooks.distance(fit)[1:10])
)
logistic <- refitted(bad ~ age * housing + log(amount) + months)
linear <- lm(amount ~ age * housing + months, d)
additive <- refitted(bad ~ age + housing + amount + months)
smaller <- refitted(bad ~ age + months)
new <- predict(additive, d[1:5, ], se.fit = TRUE)

# The profile is solved for, as confint only interpolates it.
profiled <- function(X, y, deviance_at, estimate, error) t(sapply(seq_along(estimate), function(j)
  sapply(c(-1, 1), function(side) uniroot(
    function(value) deviance_at(j, value) - qchisq(0.95, 1),
    sort(estimate[j] + side * error[j] * c(0.3, 6)), tol = 1e-12
  )$root)))
X <- model.matrix(additive)
profile <- profiled(X, d$bad, function(j, value) glm.fit(
  X[, -j], d$bad, offset = X[, j] * value, family = binomial(), control = exact
)$deviance - deviance(additive), coef(additive), errors(vcov(additive)))

few <- transform(d[1:40, ], long = months > 40)
firth <- glm(bad ~ age + long, binomial, few, method = "brglmFit", type = "MPL_Jeffreys", epsilon = 1e-12, maxit = 500)
Z <- model.matrix(firth)
penalised <- function(b) {
  p <- plogis(drop(Z %*% b))
  -2 * sum(dbinom(few$bad, 1, p, log = TRUE)) - c(determinant(crossprod(Z * sqrt(p * (1 - p))))$modulus)
}
firth_deviance <- function(j, value) optim(
  coef(firth)[-j], function(rest) penalised(append(rest, value, j - 1)),
  control = list(reltol = 1e-15, maxit = 5000)
)$value - penalised(coef(firth))

curve <- lrm(bad ~ rcs(age, 4) * housing + months, d, eps = 1e-10)
difference <- contrast(curve, list(age = 60, housing = "own", months = 18), list(age = 47, housing = "own", months = 18))
held_out <- d[601:1000, ]
log_odds <- predict(refitted(bad ~ housing + months, d[1:600, ]), held_out)
set.seed(1)
optimism <- validate(lrm(bad ~ age + housing + amount + months + tenure, d[1:200, ], x = TRUE, y = TRUE), B = 4000)
classes <- function(formula) multinom(formula, d, reltol = 1e-14, maxit = 1000, trace = FALSE)

jsonlite::write_json(list(
  logistic = studied(logistic, "LR"), linear = studied(linear, "F"),
  profile = profile, confint = plain(confint(additive)), vif = unname(car::vif(additive)[, "GVIF"]),
  nested = unlist(anova(smaller, additive, test = "LRT")[2, 3:5], use.names = FALSE),
  nonlinear = anova(smaller, refitted(bad ~ rcs(age, 4) + months))$Deviance[2],
  risk = plain(plogis(new$fit + outer(new$se.fit, qnorm(c(0.5, 0.025, 0.975))))),
  mean = plain(cbind(predict(linear, d[1:5, ], interval = "confidence"), predict(linear, d[1:5, ], interval = "prediction")[, -1])),
  firth = list(
    estimate = unname(coef(firth)), std_error = errors(vcov(firth)),
    profile = profiled(Z, few$bad, firth_deviance, coef(firth), errors(vcov(firth))),
    tests = c(firth_deviance(2, 0), firth_deviance(3, 0))
  ),
  contrast = c(difference$Contrast, difference$SE, use.names = FALSE),
  auc = as.numeric(ci.auc(roc(held_out$bad, log_odds, quiet = TRUE), method = "delong")),
  calibration = unname(c(coef(glm(held_out$bad ~ 1, binomial, offset = log_odds)), coef(glm(held_out$bad ~ log_odds, binomial))[2])),
  validated = c(0.5 + optimism["Dxy", 5] / 2, optimism["B", 5], optimism["Slope", 5]),
  classes = deviance(classes(housing ~ months)) - deviance(classes(housing ~ age + months))
), "tests/reference/inference.json", digits = I(12), auto_unbox = TRUE)
