# Writes glmnet.json. From the project's root: Rscript tests/reference/glmnet.R
suppressMessages(library(glmnet))
credit <- read.csv("examples/credit.csv")
x <- as.matrix(credit[c("duration_in_month", "credit_amount", "age_in_years",
                        "present_residence_since", "number_of_existing_credits_at_this_bank")])
weights <- seq_len(nrow(x)) %% 3 + 1
lambda <- c(0.1, 0.03, 0.01, 0.001)
path <- function(y, family, ...) {
  fit <- glmnet(x, y, family, weights = weights, lambda = lambda, thresh = 1e-22, maxit = 1e7, ...)
  by_strength <- function(coefficients) unname(t(as.matrix(coefficients)))
  if (family == "multinomial") unname(lapply(coef(fit), by_strength)) else by_strength(coef(fit))
}
bad <- credit$creditability == "bad"
values <- list(
  columns = colnames(x),
  lambda = lambda,
  lasso = path(bad, "binomial"),
  net = path(bad, "binomial", alpha = 0.4),
  limited = path(bad, "binomial", penalty.factor = c(0, 2, 1, 1, 1), lower.limits = -0.01),
  linear = path(credit$installment_rate_in_percentage_of_disposable_income, "gaussian"),
  multinomial = path(credit$housing, "multinomial")
)
jsonlite::write_json(values, "tests/reference/glmnet.json", digits = I(12))
