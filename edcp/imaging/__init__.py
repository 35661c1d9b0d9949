"""From files to tensors, and back to each file's own grid."""
