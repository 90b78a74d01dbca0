# Probit, complementary log-log and Poisson regression. Run from the project's root.
library(sandwich)
set.seed(1)
count <- 300
rows <- data.frame(
  x = round(rnorm(count), 3), group = sample(c("a", "b", "c"), count, replace = TRUE),
  years = round(runif(count, 0.5, 4), 2), copies = sample(1:3, count, replace = TRUE),
  site = rep(1:60, 5), n = sample(3:12, count, replace = TRUE)
)
line <- 0.6 * rows$x + 0.5 * (rows$group == "b") - 0.6
rows$y <- rbinom(count, 1, pnorm(line))
rows$k <- rbinom(count, rows$n, pnorm(line))
rows$visits <- rpois(count, rows$years * exp(line))

# The information is that of the last step but one, so a fit starts again from its own estimate.
exact <- function(formula, family, times = rep(1, count)) {
  environment(formula) <- environment()
  fit <- glm(formula, family, rows, weights = times)
  for (again in 1:40) fit <- update(fit, start = coef(fit))
  fit
}
figures <- function(fit, weighted) {
  first <- predict(fit, rows[1:5, ], se.fit = TRUE)
  ends <- function(sign) fit$family$linkinv(first$fit + sign * qnorm(0.975) * first$se.fit)
  list(
    estimate = coef(fit), error = sqrt(diag(vcov(fit))), log_likelihood = c(logLik(fit)),
    HC0 = sqrt(diag(vcovHC(fit, "HC0"))), HC3 = sqrt(diag(vcovHC(fit, "HC3"))),
    clustered = sqrt(diag(vcovCL(fit, rows$site))),
    fitted = fitted(fit), lower = ends(-1), upper = ends(1),
    leverage = hatvalues(fit), cook = cooks.distance(fit),
    ratio_test = drop1(fit, test = "LRT")$LRT[-1],
    slope = mean(fit$family$mu.eta(predict(fit))) * coef(fit)[["x"]],
    weighted = list(estimate = coef(weighted), error = sqrt(diag(vcov(weighted))))
  )
}
both <- function(formula, family) figures(exact(formula, family), exact(formula, family, rows$copies))
trials <- exact(cbind(k, n - k) ~ x + group, binomial("probit"))
risks <- exact(y ~ x + group, poisson)
found <- list(
  rows = rows,
  probit = both(y ~ x + group, binomial("probit")),
  cloglog = both(y ~ x + group + offset(log(years)), binomial("cloglog")),
  poisson = both(visits ~ x + group + offset(log(years)), poisson),
  trials = list(
    estimate = coef(trials), error = sqrt(diag(vcov(trials))), log_likelihood = c(logLik(trials))
  ),
  risks = list(estimate = coef(risks), error = sqrt(diag(vcovHC(risks, "HC0"))))
)
writeLines(
  jsonlite::toJSON(found, digits = 12, dataframe = "columns", auto_unbox = TRUE),
  "tests/reference/links.json"
)
