"""When an image leaves and returns. Imports neither torch nor SGLang, so clients can use it."""
