"""The meshes, the species and the block pool: data, with no solver logic."""
