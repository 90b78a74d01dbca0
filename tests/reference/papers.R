# What a paper reports, for a model of the Rotterdam cohort that is validated on the German one.
# Run from the project's root. It also writes the two tables to examples.
suppressMessages(for (p in c("survival", "splines", "pROC", "rms")) library(p, character.only = TRUE))

# The outcome is recurrence or death within three years. Those who were lost before then are left out.
cohort <- function(days, event, columns) {
  rows <- cbind(columns, relapse = 1 * (event == 1 & days <= 3 * 365.25))
  rows[rows$relapse == 1 | days > 3 * 365.25, ]
}
sizes <- c("up to 20", "21 to 50", "over 50")
development <- with(subset(rotterdam, nodes > 0), cohort(ifelse(recur == 1, rtime, dtime), pmax(recur, death), data.frame(
  age, menopause = meno, size = sizes[size], grade3 = 1 * (grade == 3), nodes, pgr, tamoxifen = hormon
)))
external <- with(gbsg, cohort(rfstime, status, data.frame(
  age, menopause = meno, size = sizes[cut(size, c(0, 20, 50, Inf))], grade3 = 1 * (grade == 3), nodes, pgr, tamoxifen = hormon
)))
write.csv(development, "examples/rotterdam.csv", quote = FALSE, row.names = FALSE)
write.csv(external, "examples/gbsg.csv", quote = FALSE, row.names = FALSE)

exact <- glm.control(epsilon = 1e-14)
fitted <- function(formula, rows = development) glm(as.formula(formula), binomial, rows, control = exact)
table_of <- function(fit) list(estimate = unname(coef(fit)), error = unname(sqrt(diag(vcov(fit)))))
size <- "factor(size, levels = c('up to 20', '21 to 50', 'over 50'))"
formula <- paste("relapse ~ age + log(nodes) + grade3 + tamoxifen +", size)
full <- fitted(formula); small <- fitted("relapse ~ age + nodes")
risks <- predict(full, external, "response")
curves <- lapply(list(risks, predict(small, external, "response")), function(p) roc(external$relapse, p, quiet = TRUE))
paired <- roc.test(curves[[1]], curves[[2]], method = "delong")
line <- glm(external$relapse ~ qlogis(risks), binomial, control = exact)
large <- glm(external$relapse ~ offset(qlogis(risks)), binomial, control = exact)

standardised <- function(value) {
  X <- model.matrix(full); X[, "grade3"] <- value; p <- c(plogis(X %*% coef(full)))
  list(risk = mean(p), slope = colMeans(X * p * (1 - p)) / mean(p))
}
gradient <- standardised(1)$slope - standardised(0)$slope
crossed <- fitted(paste(formula, "+ menopause * grade3"))
caught <- sum(risks >= 0.5 & external$relapse == 1)

formulas <- c(
  "relapse ~ ns(age, 3) + scale(pgr)",
  "relapse ~ ns(age, knots = c(45, 60), Boundary.knots = c(30, 80))",
  "relapse ~ cut(age, c(30, 45, 60, Inf)) + I(size %in% c('21 to 50', 'over 50')) + I(nodes %in% c(1, 2))",
  "relapse ~ 0 + cut(age, c(24, 50, 90), right = FALSE, include.lowest = TRUE) + cut(log1p(pgr), 3)",
  "relapse ~ cut(nodes, c(0, 3, 9, Inf), labels = c('few', 'some', 'many')) * scale(age)"
)
found <- list(
  formula = formula, full = table_of(full), crude = table_of(fitted(paste("relapse ~", size))),
  trend = coef(summary(fitted(paste("relapse ~ age + log(nodes) + grade3 + tamoxifen + match(size, sizes)"))))[6, 4],
  difference = list(estimate = -diff(unname(paired$estimate)), p_value = paired$p.value, interval = c(paired$conf.int)),
  auc = c(ci.auc(curves[[1]])),
  validated = as.list(val.prob(risks, external$relapse, pl = FALSE)),
  line = table_of(line), large = table_of(large), recalibrated = unname(stats::fitted(line))[1:5],
  sensitivity = c(prop.test(caught, sum(external$relapse), correct = FALSE)$conf.int),
  ratio = c(standardised(1)$risk / standardised(0)$risk, sqrt(c(gradient %*% vcov(full) %*% gradient))),
  subgroups = unname(cumsum(coef(crossed)[c("grade3", "grade3:menopause")])),
  interaction = anova(fitted(paste(formula, "+ menopause")), crossed, test = "Chisq")[2, 5],
  formulas = sapply(formulas, function(each) table_of(fitted(each)), simplify = FALSE)
)
writeLines(jsonlite::toJSON(found, digits = 12, auto_unbox = TRUE), "tests/reference/papers.json")
