# Writes formulas.json. From the project's root: Rscript tests/reference/formulas.R
suppressMessages(library(rms))
source("tests/reference/loans.R")
described <- function(formula, fit) list(
  formula = formula, estimate = unname(coef(fit)), std_error = unname(sqrt(diag(vcov(fit)))),
  log_likelihood = as.numeric(logLik(fit))
)
logistic <- c(
  "bad ~ .", "bad ~ . - tenure - age", "bad ~ age * housing + log(amount)",
  "bad ~ housing:age + months", "bad ~ housing * tenure", "bad ~ housing:tenure",
  "bad ~ (age + months + housing)^2", "bad ~ housing / age", "bad ~ 0 + housing + tenure + age",
  "bad ~ age + months - 1", "bad ~ age:months + housing:age - 1", "bad ~ 1",
  "bad ~ poly(age, 3) + sqrt(months)", "bad ~ poly(age, 2, raw = TRUE) * housing",
  "bad ~ I(amount / months) + I(-age^2 / 100) + I(age > 40 & rate != 2)",
  "bad ~ factor(rate) + relevel(housing, ref = 'rent')", "bad ~ age + offset(log(months) / 2)",
  "I(housing == 'own') ~ age", "cbind(credits, 4 - credits) ~ age + housing",
  "bad ~ age * housing * tenure - age:housing:tenure"
)
linear <- c("log(amount) ~ poly(months, 2) * housing + age", "amount ~ 0 + months + months:tenure")
splines <- function(rows, knots) {
  part <- transform(d[seq_len(rows), ], spike = pmax(amount, 1500))
  risks <- function(column) unname(fitted(refitted(
    as.formula(sprintf("bad ~ rcs(%s, %d) + rate", column, knots)), part
  ))[1:20])
  list(rows = rows, knots = knots, age = risks("age"), spike = risks("spike"), months = risks("months"))
}
jsonlite::write_json(list(
  fits = c(
    lapply(logistic, function(formula) described(formula, refitted(as.formula(formula)))),
    lapply(linear, function(formula) described(formula, lm(as.formula(formula), d)))
  ),
  splines = unname(Map(splines, c(1000, 1000, 1000, 1000, 90, 400), c(3, 4, 5, 7, 4, 5)))
), "tests/reference/formulas.json", digits = I(12), auto_unbox = TRUE, na = "null")
