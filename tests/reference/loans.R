# The credit data as tests/samples.py names it, and a careful logistic fit.
credit <- read.csv("examples/credit.csv", stringsAsFactors = TRUE)
d <- with(credit, data.frame(
  bad = creditability == "bad", age = age_in_years, amount = credit_amount,
  months = duration_in_month, housing = housing, tenure = present_employment_since,
  rate = installment_rate_in_percentage_of_disposable_income,
  credits = number_of_existing_credits_at_this_bank
))
exact <- glm.control(epsilon = 1e-9)
refitted <- function(formula, data = d) {
  first <- glm(formula, binomial, data, control = exact)
  # Once more from the optimum, as R takes its standard errors from the step before the last.
  glm(formula, binomial, data, control = exact, start = ifelse(is.na(coef(first)), 0, coef(first)))
}
