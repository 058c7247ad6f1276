package state

import "maps"

// Share has new facts use another host's copy of what both have, which is most of it.
// Neither may be edited afterwards, except through Clone.
func (h *Host) Share(like *Host) {
	if like == nil {
		return
	}
	h.Files, h.Dirs, h.Edited = shared(h.Files, like.Files), shared(h.Dirs, like.Dirs), shared(h.Edited, like.Edited)
	h.Binaries, h.Keys, h.Sysctls = shared(h.Binaries, like.Binaries), shared(h.Keys, like.Keys), shared(h.Sysctls, like.Sysctls)
	h.Images, h.Imported = shared(h.Images, like.Images), shared(h.Imported, like.Imported)
	if h.CA == like.CA {
		h.CA = like.CA
	}
	if h.Identity != nil && like.Identity != nil {
		h.Identity.Digests = shared(h.Identity.Digests, like.Identity.Digests)
	}
}

func shared[V comparable](own, like map[string]V) map[string]V {
	if own != nil && like != nil && maps.Equal(own, like) {
		return like
	}
	for key, value := range like {
		if mine, has := own[key]; has && mine == value {
			own[key] = value
		}
	}
	return own
}
