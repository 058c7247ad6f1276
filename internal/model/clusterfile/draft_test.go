package clusterfile_test

import (
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/draft"
)

func init() { clusterfile.FormatDraft = draft.Format }
