"""The movement of baseq3, with the arithmetic of its bytecode."""
