# Sampling weights, rows of trials and few clusters. Run from the project's root.
library(sandwich)
set.seed(1)
rows <- data.frame(x = round(rnorm(80), 3), w = round(runif(80, 200, 3000), 2), site = rep(1:8, 10))
rows$y <- rbinom(80, 1, plogis(rows$x))
rows$level <- round(rows$x + rnorm(80), 3)
rows$n <- sample(5:30, 80, replace = TRUE)
rows$k <- rbinom(80, rows$n, plogis(rows$x + rnorm(80)))
exact <- glm.control(epsilon = 1e-14)
errors <- function(fit) lapply(
  c(HC0 = "HC0", HC1 = "HC1", HC3 = "HC3"), function(type) sqrt(diag(vcovHC(fit, type)))
)
sampled <- glm(y ~ x, quasibinomial, rows, weights = w / mean(w), control = exact)
trials <- glm(cbind(k, n - k) ~ x, binomial, rows, control = exact)
plain <- glm(y ~ x, binomial, rows, control = exact)
reach <- qt(0.975, 7) * sqrt(diag(vcovCL(plain, rows$site)))
found <- list(
  rows = rows, sampled = errors(sampled), trials = errors(trials),
  linear = errors(lm(level ~ x, rows, weights = w)),
  rate = c(coef(trials), logLik(trials)), clustered = coef(plain) + reach
)
writeLines(jsonlite::toJSON(found, digits = 12, dataframe = "columns"), "tests/reference/weights.json")
