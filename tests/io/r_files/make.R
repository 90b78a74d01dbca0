# Writes the files beside it: LANG=C.UTF-8 Rscript make.R
library(bit64)
library(data.table)
library(haven)
library(tibble)

rows <- data.frame(
  age = c(41.5, NA, NaN, 63),
  visits = c(0L, 2L, NA, 7L),
  grade = factor(c("mid", NA, "high", "low"), c("low", "mid", "high")),
  stage = ordered(c("II", "X", "IX", NA), c("II", "X", "IX")),
  town = c("Köln", iconv("Århus", "UTF-8", "latin1"), NA, "Köln"),
  smoker = c(TRUE, NA, FALSE, TRUE),
  day = as.Date(c("1970-01-11", "1969-12-31", NA, "1971-01-01")),
  moment = as.POSIXct(c(NA, "1970-01-02 13:00", "1970-01-01 07:00", "1970-01-01 01:00"), "CET"),
  serial = 1:4
)
saveRDS(rows, "gzip.rds")
saveRDS(as_tibble(rows), "tibble_bzip2.rds", compress = "bzip2")
saveRDS(rows, "ascii.rds", ascii = TRUE)
table <- as.data.table(rows)[, `:=`(day = as.IDate(day), visits = as.integer64(visits))]
count <- 4
save(table, count, file = "data_table_xz.RData", compress = "xz", version = 2)
first <- rows[1, ]
save(rows, first, file = "two.rda")
saveRDS(matrix(1:4, 2), "matrix.rds")
saveRDS(structure(list(a = 1:2e9), class = "data.frame", row.names = c(NA, -2e9L)), "long.rds")
saveRDS(data.frame(a = 1, a = 2, check.names = FALSE), "twins.rds")
saveRDS(data.frame(town = "K\xf6ln"), "unmarked.rds", version = 2)
saveRDS(
  tibble(
    smoke = labelled_spss(c(2, 1, 9, 1), c(Yes = 1, No = 2, Refused = 9), 9, label = "Smokes"),
    pain = labelled(c(0, 4, 7, tagged_na("a")), c(None = 0, Worst = 10, Asleep = tagged_na("a"))),
    sex = labelled(c("m", "f", "f", NA), c(Male = "m", Female = "f")),
    visits = list(1, 2:3, NULL, "a")
  ),
  "haven.rds"
)
