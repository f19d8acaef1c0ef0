# Fit the beta-binomial with crossed developers and publishers, and print the fit's seconds and
# the two standard deviations and the concentration.
suppressPackageStartupMessages(library(glmmTMB))
games <- read.csv(commandArgs(trailingOnly = TRUE)[1], stringsAsFactors = TRUE)
seconds <- system.time(
  fit <- glmmTMB(
    cbind(up, down) ~ 1 + (1 | developer) + (1 | publisher),
    family = betabinomial(), data = games
  )
)[["elapsed"]]
cat(seconds, sqrt(unlist(VarCorr(fit)$cond)), sigma(fit), "\n")
