"""Gates, the models' circuits, and compiling them."""
