"""The reference as bytecode, in which its branches can be watched and its arithmetic changed."""
