# Korn and Graubard's intervals of a survey's shares. Run from the project's root.
suppressMessages(library(survey))
rows <- read.csv("examples/studies/schools.csv")
rows$event <- rows$sch.wide == "Yes"
fit <- glm(event ~ api00, quasibinomial, rows, weights = pw / mean(pw))
rows$called <- fitted(fit) >= 0.85
shares <- function(ids) {
  design <- svydesign(ids, weights = ~pw, data = rows)
  share <- function(formula, among) {
    found <- svyciprop(formula, design[among, ], method = "beta")
    unname(c(coef(found), confint(found)))
  }
  list(
    accuracy = share(~ I(called == event), rep(TRUE, nrow(rows))),
    sensitivity = share(~ I(called), rows$event), specificity = share(~ I(!called), !rows$event),
    precision = share(~ I(event), rows$called),
    negative_predictive_value = share(~ I(!event), !rows$called)
  )
}
found <- list(weighted = shares(~1), clustered = shares(~dnum))
writeLines(jsonlite::toJSON(found, digits = 12), "tests/reference/shares.json")
