# Writes the files in this folder: Rscript make.R
counts <- matrix(c(1:11, NA), 4, dimnames = list(paste0("g", 1:4), paste0("s", 1:3)))
saveRDS(counts, "matrix.rds")
saveRDS(Matrix::Matrix(counts, sparse = TRUE), "sparse.rds", compress = "xz")
frame <- data.frame(t(counts), label = factor(c("ill", "well", "ill")))
sheet <- data.frame(sample = c("s3", "s1", "s2"), label = factor(c("ill", "ill", "well")))
save(frame, sheet, file = "work.RData")
saveRDS(sheet, "sheet.rds")
saveRDS(methods::setClass("Assay", list(counts = "matrix"))(counts = counts), "object.rds")
