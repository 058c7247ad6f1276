package engine

const MaxUploads = maxUploads
