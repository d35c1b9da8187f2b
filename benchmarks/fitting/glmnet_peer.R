# glmnet at its defaults, on the columns as they are. See external.py.
if (!suppressMessages(requireNamespace("glmnet", quietly = TRUE))) quit(status = 3)

arguments <- commandArgs(trailingOnly = TRUE)
read_numbers <- function(name) {
  path <- file.path(arguments[1], name)
  readBin(path, "double", file.size(path) / 8)
}
x <- matrix(read_numbers("x"), nrow = as.integer(arguments[2]))
y <- read_numbers("y")
folds <- read_numbers("folds")
l1_ratio <- as.numeric(arguments[4])
# glmnet scales y to unit deviation, which divides a ridge penalty by that deviation.
unit <- if (l1_ratio == 0) sqrt(mean((y - mean(y))^2)) else 1
lambda <- read_numbers("alphas") * unit

times <- c()
while (length(times) < 3 && sum(times) < 2) {
  invisible(gc())
  start <- Sys.time()
  if (arguments[5] == "cv") {
    model <- glmnet::cv.glmnet(x, y, alpha = l1_ratio, lambda = lambda, foldid = folds, standardize = FALSE)
  } else {
    model <- glmnet::glmnet(x, y, alpha = l1_ratio, lambda = lambda, standardize = FALSE)
  }
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}

chosen <- if (arguments[5] == "cv") model$lambda.min else model$lambda
terms <- if (arguments[5] == "cv") coef(model, s = chosen) else coef(model)
writeBin(c(min(times), rbind(chosen / unit, as.matrix(terms))), file.path(arguments[1], "answer"))
