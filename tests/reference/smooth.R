# Writes smooth.json: mgcv's REML fits to simulated rows. Run it from this folder.
library(mgcv)
library(jsonlite)
set.seed(27)

draw <- function(n) {
  data.frame(
    a = round(runif(n), 3), b = round(runif(n), 3), size = round(rlnorm(n, 0, 0.6), 3),
    line = round(rnorm(n), 2), sex = factor(sample(c("f", "m"), n, TRUE)),
    site = factor(sample(sprintf("s%02d", 1:15), n, TRUE))
  )
}
rows <- draw(900)
new <- draw(60)
effects <- rnorm(15, 0, 0.5)
truth <- with(rows, sin(2 * pi * a) + log(size) + 0.5 * line + effects[site] +
  (sex == "m") * 6 * (b - 0.5)^2)
rows$sick <- rbinom(900, 1, plogis(truth))
rows$level <- round(truth + rnorm(900), 2)
rows$visits <- rpois(900, exp(truth / 2))
rows$height <- round(with(rows, 3 * exp(-8 * (a - 0.4)^2 - 8 * (b - 0.6)^2)) + rnorm(900, 0, 0.5), 2)

fit <- function(ours, theirs, family) {
  model <- gam(as.formula(theirs), family, rows, method = "REML")
  found <- predict(model, new, se.fit = TRUE)
  list(
    formula = ours, family = family, predictor = as.vector(found$fit),
    error = as.vector(found$se.fit), edf = sum(model$edf),
    sex = if (grepl("sex", ours)) unname(summary(model)$p.table["sexm", 1:2])
  )
}
terms <- "s(a) + s(size) + s(line) + sex + s(b, by=sex) + s(site%s)"
both <- function(target) paste(target, "~", sprintf(terms, c("", ", bs='re'")))
fits <- list(
  fit(both("sick")[1], both("sick")[2], "binomial"),
  fit(both("level")[1], both("level")[2], "gaussian"),
  fit(both("visits")[1], both("visits")[2], "poisson"),
  fit("height ~ s(a, b)", "height ~ s(a, b)", "gaussian")
)
write_json(list(rows = rows, new = new, fits = fits), "smooth.json",
  dataframe = "columns", digits = 6, auto_unbox = TRUE, null = "null"
)
