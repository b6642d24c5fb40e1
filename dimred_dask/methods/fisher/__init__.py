"""The Fisher family: SFL-FDA, LFDA, LDA and PCA."""
