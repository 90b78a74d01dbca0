# Trials, cohorts, diagnostic tests, estimating equations, bounded links and centres, on real tables.
# Run from the project's root. It also writes four of those tables to examples/studies.
suppressMessages(for (p in c("geepack", "pROC", "metafor", "epiR", "nnet")) library(p, character.only = TRUE))
from <- function(name, package) { data(list = name, package = package, envir = environment()); get(name) }
saved <- function(name, rows = NULL) {
  path <- paste0("examples/studies/", name, ".csv")
  if (!is.null(rows)) write.csv(rows, path, row.names = FALSE, na = "", quote = FALSE)
  read.csv(path, stringsAsFactors = TRUE)
}
colon <- saved("colon", with(subset(survival::colon, etype == 2 & (status == 1 | time > 1826)), data.frame(
  arm = c("control", "levamisole", "combined")[rx], died = 1 * (time <= 1826),
  sex = c("female", "male")[sex + 1], age, obstruction = obstruct, nodes
)))
haemorrhage <- saved("haemorrhage", from("aSAH", "pROC")[c("outcome", "wfns", "s100b", "ndka")])
breathing <- saved("breathing", with(from("respiratory", "geepack"), data.frame(
  patient = 100 * center + id, arm = c("active", "placebo")[treat], age, baseline, visit, good = outcome
)))
women <- from("Contraception", "mlmRev")
women <- saved("contraception", with(women[ave(women$age, women$district, FUN = length) >= 60, ], data.frame(
  district, use, children = livch, age = round(age + 30), urban
)))
births <- saved("births"); toenail <- saved("toenail"); pima <- saved("pima"); schools <- saved("schools")
rotterdam <- read.csv("examples/rotterdam.csv", stringsAsFactors = TRUE)
exact <- glm.control(1e-14, 200)

# Debian has no WeightIt or marginaleffects. So every estimating equation is written out, and the
# sandwich of them all is found with numerical derivatives (Stefanski and Boos, 2002).
arm_means <- function(rows, outcome, treatment, adjust, method, estimand, by = NULL, cluster = NULL) {
  rows <- na.omit(rows[c(outcome, treatment, all.vars(reformulate(adjust)), setdiff(c(by, cluster), adjust))])
  rows[[treatment]] <- arm <- factor(rows[[treatment]])
  y <- rows[[outcome]]; own <- model.matrix(~ arm - 1); count <- ncol(own)
  groups <- if (is.null(by)) matrix(1, length(y)) else model.matrix(~ factor(rows[[by]]) - 1)
  terms <- reformulate(c(paste(c(treatment, by), collapse = "*"), adjust))
  x <- model.matrix(terms, rows)
  as_if <- lapply(levels(arm), function(level) model.matrix(terms, replace(rows, treatment, factor(level, levels(arm)))))
  z <- model.matrix(reformulate(if (is.null(by)) adjust else paste(by, "*", adjust)), rows)
  z <- cbind(1, scale(z[, -1])); sizes <- apply(abs(x), 2, max)
  pieces <- function(theta) {
    beta <- theta[seq_len(ncol(x))] / sizes
    chances <- exp(cbind(0, z %*% matrix(theta[ncol(x) + seq_len(ncol(z) * (count - 1))], ncol(z))))
    chances <- chances / rowSums(chances)
    risks <- sapply(as_if, function(each) plogis(each %*% beta)) * (method != "weight")
    tilt <- switch(estimand, ate = 1, att = chances[, 2], overlap = 1 / rowSums(1 / chances))
    target <- if (estimand == "att") own[, 2] else tilt + 0 * y
    balancing <- tilt / rowSums(own * chances) * own
    spread <- function(values) do.call(cbind, lapply(seq_len(ncol(groups)), function(at) groups[, at] * values))
    list(
      scores = cbind(x %*% diag(1 / sizes) * c(y - plogis(x %*% beta)), do.call(cbind, lapply(2:count, function(at) z * (own - chances)[, at]))),
      weights = cbind(spread(target + 0 * own), spread(balancing)),
      values = cbind(spread(risks), spread((y - risks) * (method != "standardize"))), balancing = rowSums(balancing)
    )
  }
  first <- c(
    coef(glm.fit(x, y, family = binomial(), control = exact)) * sizes,
    t(coef(multinom(arm ~ z - 1, trace = FALSE, reltol = 1e-16, maxit = 2000)))
  )
  equations <- function(theta) with(pieces(theta), cbind(scores, weights * sweep(values, 2, theta[-seq_along(first)])))
  theta <- c(first, with(pieces(first), colSums(weights * values) / colSums(weights)))
  bread <- sapply(seq_along(theta), function(at) {
    step <- replace(0 * theta, at, 1e-5)
    colSums(equations(theta + step) - equations(theta - step)) / 2e-5
  })
  scores <- equations(theta)
  if (!is.null(cluster)) { scores <- rowsum(scores, rows[[cluster]]); scores <- scores * sqrt(nrow(scores) / (nrow(scores) - 1)) }
  size <- count * ncol(groups); adding <- cbind(matrix(0, size, length(first)), diag(size), diag(size))
  weights <- pieces(theta)$balancing; age <- split(rows$age, arm)
  deviation <- if (estimand == "att") sd(age[[2]]) else sqrt(mean(sapply(age, var)))
  list(
    risks = c(adding %*% theta), covariance = crossprod(scores %*% t(adding %*% solve(bread))),
    effective = c(tapply(weights, arm, function(w) sum(w)^2 / sum(w^2))),
    age_before = (mean(age[[2]]) - mean(age[[1]])) / deviation,
    age_after = diff(mapply(weighted.mean, age, split(weights, arm)))[[1]] / deviation
  )
}
colon$arm <- relevel(colon$arm, "control"); breathing$arm <- relevel(breathing$arm, "placebo")
tables <- list(
  births = list(births, "low", "smoke", c("age", "lwt")), rotterdam = list(rotterdam, "relapse", "tamoxifen", c("age", "size", "log(nodes)")),
  colon = list(colon, "died", "arm", c("age", "nodes")), breathing = list(breathing, "good", "arm", c("age", "baseline"))
)
treatment <- list()
for (name in names(tables)) for (method in c("standardize", "weight", "doubly_robust")) for (estimand in c("ate", "att", "overlap")) {
  if (name == "colon" && estimand == "att") next
  more <- list(method, estimand, cluster = if (name == "breathing") "patient")
  treatment[[paste(name, method, estimand)]] <- do.call(arm_means, c(tables[[name]], more))
}
subgroups <- sapply(c("standardize", "doubly_robust"), function(method) do.call(arm_means, c(tables$colon, method, "ate", "sex")), simplify = FALSE)

marker <- function(outcome, test, other) {
  one <- roc(outcome, test, quiet = TRUE); two <- roc(outcome, other, quiet = TRUE)
  cutoff <- coords(one, "best")$threshold; called <- test >= cutoff
  rival <- other >= coords(two, "best")$threshold; event <- outcome == levels(outcome)[2]
  counts <- table(factor(called, c(TRUE, FALSE)), factor(event, c(TRUE, FALSE)))
  figures <- epi.tests(counts, method = "wilson")$detail
  figure <- function(name) unlist(figures[figures$statistic == name, 2:4], use.names = FALSE)
  versus <- roc.test(one, two); paired <- function(rows) mcnemar.test(called[rows], rival[rows], correct = FALSE)$p.value
  list(
    cutoff = cutoff, counts = unclass(counts), sensitivity = figure("se"), specificity = figure("sp"),
    positive_predictive_value = figure("pv.pos"), negative_predictive_value = figure("pv.neg"),
    positive_likelihood_ratio = figure("lr.pos"), negative_likelihood_ratio = figure("lr.neg"),
    auc = c(ci.auc(one))[c(2, 1, 3)], partial = c(auc(one, partial.auc = c(0.75, 0.95))),
    partial_error = sqrt(var(roc(outcome, test, quiet = TRUE, partial.auc = c(0.75, 0.95)), method = "bootstrap", progress = "none")),
    p_values = c(versus$p.value, paired(event), paired(!event))
  )
}
set.seed(1)
markers <- list(
  haemorrhage = with(haemorrhage, marker(outcome, s100b, ndka)),
  pima = with(na.omit(pima[c("type", "glu", "bmi")]), marker(type, glu, bmi))
)

# The small-sample errors are Mancl and DeRouen's, written out.
equations <- function(formula, rows, id, family, structure) {
  rows$id <- rows[[id]]
  fit <- geeglm(formula, family, rows, id = id, corstr = structure, control = geese.control(1e-12, 200))
  alpha <- unname(fit$geese$alpha); x <- model.matrix(fit); means <- c(fitted(fit))
  parts <- lapply(split(seq_along(means), rows$id), function(own) {
    lags <- abs(outer(own, own, "-")); sds <- sqrt(family$variance(means[own]))
    inverse <- solve(outer(sds, sds) * alpha^(if (structure == "ar1") lags else lags > 0))
    list(d = x[own, , drop = FALSE] * family$mu.eta(family$linkfun(means[own])), inverse = inverse, r = (fit$y - means)[own])
  })
  bread <- solve(Reduce(`+`, lapply(parts, function(p) t(p$d) %*% p$inverse %*% p$d)))
  scores <- sapply(parts, function(p) t(p$d) %*% p$inverse %*% solve(diag(length(p$r)) - p$d %*% bread %*% t(p$d) %*% p$inverse, p$r))
  list(estimate = unname(coef(fit)), error = unname(sqrt(diag(vcov(fit)))), correlation = alpha, small = sqrt(rowSums((bread %*% scores)^2)))
}
breathing$arm <- relevel(breathing$arm, "active"); gee <- list()
for (structure in c("exchangeable", "ar1")) {
  gee[[paste("toenail logistic", structure)]] <- equations(outcome ~ treatment * month, toenail, "ID", binomial(), structure)
  for (family in list(binomial(), binomial("probit"), poisson(), gaussian())) {
    name <- switch(family$link, logit = "logistic", log = "poisson", identity = "linear", "probit")
    gee[[paste("breathing", name, structure)]] <- equations(good ~ arm + age + baseline, breathing, "patient", family, structure)
  }
}

# For the first, glm stops with an error unless it is given a start, and circles unless that is the optimum.
bounded <- function(formula, rows, link) {
  family <- binomial(link); x <- model.matrix(formula, rows); y <- model.response(model.frame(formula, rows))
  start <- c(family$linkfun(mean(y)), 0 * x[1, -1])
  loss <- function(b) if (all(abs((p <- family$linkinv(x %*% b)) - 0.5) < 0.5)) -sum(dbinom(y, 1, p, log = TRUE)) else Inf
  slope <- function(b) { p <- c(family$linkinv(line <- c(x %*% b))); colSums(x * (p - y) * family$mu.eta(line) / (p * (1 - p))) }
  best <- optim(start, loss, slope, method = "BFGS", control = list(reltol = 1e-16, maxit = 1e4))$par
  for (again in 1:5) best <- best - solve(optimHess(best, loss, slope, control = list(ndeps = 0 * best + 1e-7)), slope(best))
  fit <- suppressWarnings(glm(formula, family, rows, start = best, control = glm.control(maxit = 1)))
  list(estimate = unname(coef(fit)), error = unname(sqrt(diag(vcov(fit)))), log_likelihood = c(logLik(fit)))
}
links <- list(
  "rotterdam log" = bounded(relapse ~ size + grade3 + tamoxifen + log(nodes), rotterdam, "log"),
  "colon log" = bounded(died ~ sex + age + obstruction, colon, "log"), "births log" = bounded(low ~ smoke + lwt, births, "log"),
  "rotterdam identity" = bounded(relapse ~ size + grade3 + tamoxifen, rotterdam, "identity"),
  "colon identity" = bounded(died ~ sex + age + obstruction, colon, "identity")
)

# Debian has no metamisc, whose valmeta calls metafor in this way.
centres <- function(formula, rows, by) {
  each <- t(sapply(split(seq_len(nrow(rows)), rows[[by]]), function(own) {
    line <- predict(glm(formula, binomial, rows[-own, ], control = exact), rows[own, ])
    y <- as.integer(rows[own, all.vars(formula)[1]]) - 1; curve <- roc(y, line, direction = "<", quiet = TRUE)
    slope <- glm(y ~ line, binomial, control = exact)
    c(auc(curve), var(curve), coef(slope)[2], vcov(slope)[2, 2], sum(y) / sum(plogis(line)))
  }))
  pool <- function(values, variances, back) {
    fit <- rma(values, variances, method = "REML", test = "adhoc", control = list(threshold = 1e-12, stepadj = 0.5, maxiter = 5000))
    # A new centre: the normal prediction, integrated over the Q-profile's distribution of tau^2.
    below <- function(u, at) {
      gap <- function(tau2) { w <- 1 / (variances + tau2); sum(w * (values - weighted.mean(values, w))^2) - qchisq(u, fit$k - 1) }
      tau2 <- if (gap(0) <= 0) 0 else uniroot(gap, c(0, 1), extendInt = "downX", tol = 1e-13)$root
      w <- 1 / (variances + tau2); pnorm(at, weighted.mean(values, w), sqrt(tau2 + 1 / sum(w)))
    }
    end <- function(p) uniroot(function(at) integrate(Vectorize(below), 0, 1, at = at, rel.tol = 1e-8)$value - p, fit$b[1] + c(-1, 1), extendInt = "upX", tol = 1e-10)$root
    c(back(c(fit$b, fit$ci.lb, fit$ci.ub, min(end(0.025), fit$ci.lb), max(end(0.975), fit$ci.ub))), sqrt(fit$tau2))
  }
  list(
    auc = unname(each[, 1]), calibration_slope = unname(each[, 3]), observed_expected = unname(each[, 5]),
    pooled = list(auc = pool(qlogis(each[, 1]), each[, 2] / (each[, 1] * (1 - each[, 1]))^2, plogis), calibration_slope = pool(each[, 3], each[, 4], identity))
  )
}
held_out <- list(contraception = centres(use ~ age + I(age^2) + children + urban, women, "district"), schools = centres(sch.wide ~ ell + meals, schools, "stype"))

# As in tableone, which Debian lacks.
of_levels <- function(one, other) {
  shares <- lapply(list(one, other), function(each) c(prop.table(table(each)))[-1])
  spread <- Reduce(`+`, lapply(shares, function(p) diag(p, length(p)) - p %o% p)) / 2
  sqrt(c((gap <- shares[[1]] - shares[[2]]) %*% solve(spread, gap)))
}
of_numbers <- function(one, other) abs(mean(one) - mean(other)) / sqrt((var(one) + var(other)) / 2)
paired <- function(values, groups, f) mean(combn(split(values, groups), 2, function(two) f(two[[1]], two[[2]])))
differences <- list(
  rotterdam = with(rotterdam, list(age = paired(age, tamoxifen, of_numbers), size = paired(size, tamoxifen, of_levels), grade3 = paired(factor(grade3), tamoxifen, of_levels))),
  colon = with(colon, list(age = paired(age, arm, of_numbers), sex = paired(sex, arm, of_levels)))
)

found <- list(treatment = treatment, subgroups = subgroups, markers = markers, gee = gee, links = links, centres = held_out, differences = differences)
writeLines(jsonlite::toJSON(found, digits = I(10), auto_unbox = TRUE), "tests/reference/studies.json")
