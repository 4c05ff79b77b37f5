"""Supernovae, BAO and chronometers: each a catalogue with a likelihood on the grid."""
