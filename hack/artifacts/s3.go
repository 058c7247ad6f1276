package main

import "context"

const (
	s3Server       = "weed"
	seaweedVersion = "4.18"
)

// gatherS3 provides SeaweedFS, the server that tests keep backups on.
func gatherS3(ctx context.Context, c *cache) error {
	return gatherServer(ctx, c, s3Server, "seaweedfs=="+seaweedVersion)
}
