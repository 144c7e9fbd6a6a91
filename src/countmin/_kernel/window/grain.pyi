# Only other Cython code calls this module.
