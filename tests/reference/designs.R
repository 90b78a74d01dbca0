# Ordinal, conditional, random-intercept, survey and pooled fits to real tables that R's packages
# hold. Run from the project's root. It also writes those tables to examples/studies.
suppressMessages(for (p in c("ordinal", "survival", "lme4", "survey", "mice")) library(p, character.only = TRUE))
from <- function(name, package) get(data(list = name, package = package, envir = environment()))
tables <- list(); completions <- list(); fits <- list()
keep <- function(name, estimate, covariance, ...) fits[[name]] <<- list(
  estimate = unname(estimate), error = unname(sqrt(diag(as.matrix(covariance)))), ...
)
tight <- clm.control(gradTol = 1e-10)

wine <- from("wine", "ordinal")[c("response", "rating", "temp", "contact")]
housing <- MASS::housing
tables$wine <- wine; tables$housing <- housing
fit <- clm(rating ~ temp + contact, data = wine, control = tight)
keep("wine", coef(fit), vcov(fit), log_likelihood = c(logLik(fit)), risks = fitted(fit),
     profile = unname(confint(fit, step.length = 0.02)), tests = drop1(fit, test = "Chisq")$LRT[-1])
fit <- clm(factor(response) ~ temp + contact, data = wine, control = tight)
keep("bitterness", coef(fit), vcov(fit))
fit <- clm(Sat ~ Infl + Type + Cont, data = housing, weights = Freq, control = tight)
freed <- function(term) 2 * c(logLik(clm(
  reformulate(setdiff(c("Infl", "Type", "Cont"), term), "Sat"), nominal = reformulate(term), data = housing, weights = Freq
)) - logLik(fit))
keep("housing", coef(fit), vcov(fit), nominal = unname(sapply(c("Infl", "Type", "Cont"), freed)))

tables$infert <- infert[c("case", "spontaneous", "induced", "stratum", "education")]
fit <- clogit(case ~ spontaneous + induced + strata(stratum), infert, eps = 1e-12, toler.chol = 1e-13)
keep("infert", coef(fit), vcov(fit), log_likelihood = fit$loglik[2], concordance = fit$concordance[["concordance"]])
births <- MASS::birthwt[c("low", "age", "lwt", "smoke", "race")]
tables$births <- births
fit <- clogit(low ~ lwt + smoke + offset(age / 50) + strata(race), births, eps = 1e-12, toler.chol = 1e-13)
keep("births", coef(fit), vcov(fit), log_likelihood = fit$loglik[2])

mixed <- function(name, formula, rows) {
  control <- glmerControl("bobyqa", tolPwrss = 1e-12, optCtrl = list(rhoend = 1e-9))
  fit <- glmer(formula, rows, binomial, nAGQ = 100, control = control)
  keep(name, fixef(fit), vcov(fit), sd = getME(fit, "theta")[[1]], effects = ranef(fit)[[1]][, 1])
}
tables$toenail <- from("toenail", "mice")[c("ID", "outcome", "treatment", "month")]
tables$cbpp <- from("cbpp", "lme4")
mixed("toenail", outcome ~ treatment * month + (1 | ID), tables$toenail)
mixed("cbpp", cbind(incidence, size - incidence) ~ period + (1 | herd), tables$cbpp)

data(api)
columns <- c("sch.wide", "api00", "ell", "meals", "stype", "dnum", "pw", "fpc")
tables$schools <- apistrat[columns]; tables$districts <- apiclus1[columns]
exact <- glm.control(epsilon = 1e-14, maxit = 50)
surveyed <- function(name, formula, design, family = quasibinomial) {
  fit <- do.call(svyglm, list(formula, design, family = family, control = exact))
  keep(name, coef(fit), vcov(fit), df = degf(design))
}
strata <- svydesign(~1, strata = ~stype, weights = ~pw, fpc = ~fpc, data = apistrat)
clusters <- svydesign(~dnum, weights = ~pw, fpc = ~fpc, data = apiclus1)
nested <- svydesign(~dnum, strata = ~stype, weights = ~pw, data = apistrat, nest = TRUE)
surveyed("strata", sch.wide ~ ell + meals, strata)
surveyed("clusters", sch.wide ~ ell + meals, clusters)
surveyed("weights", sch.wide ~ ell + meals, svydesign(~1, weights = ~pw, data = apistrat))
surveyed("nested", sch.wide ~ ell + meals, subset(nested, meals > 40))
surveyed("some_clusters", api00 ~ ell, subset(clusters, stype == "H"), gaussian)
surveyed("linear", api00 ~ ell + meals, strata, gaussian)
fit <- svyolr(cut(api00, c(0, 600, 700, 1000)) ~ I(ell / 10) + I(meals / 10), nested, control = list(reltol = 1e-15))
keep("ordinal_survey", coef(fit)[c(3, 4, 1, 2)], vcov(fit)[c(3, 4, 1, 2), c(3, 4, 1, 2)])

pooled <- function(name, rows, formula, family) {
  completed <- mice(rows, m = 4, seed = 1, printFlag = FALSE)
  tables[[name]] <<- rows
  completions[[name]] <<- complete(completed, "long")[-2]
  found <- pool(lapply(1:4, function(i) glm(formula, family, complete(completed, i), control = exact)))$pooled
  keep(name, found$estimate, diag(found$t), df = found$df, fraction_missing = found$fmi)
}
pooled("pima", MASS::Pima.tr2[c("type", "glu", "skin", "bmi")], type ~ glu + skin + bmi, binomial)
pooled("nhanes", nhanes, chl ~ age + bmi, gaussian)

for (name in names(tables)) write.csv(
  tables[[name]], sprintf("examples/studies/%s.csv", name), quote = FALSE, na = "", row.names = FALSE
)
found <- list(completions = completions, fits = fits)
writeLines(jsonlite::toJSON(found, digits = 10, dataframe = "columns", na = "null", auto_unbox = TRUE),
           "tests/reference/designs.json")
