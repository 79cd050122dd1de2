"""Procrustes alignment, poses, meshes and compiled sampling."""
