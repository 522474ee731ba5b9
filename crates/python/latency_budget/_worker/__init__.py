"""The part of a worker that must be written in Python, because it touches the user's objects.

Rust drives it: the loop, the clocks and the counting formulas are all there. `start` is the script
that a worker begins with, and `runtime` and `model` have the objects that Rust calls. Only the
package `pytorch` imports torch, and it is used only once the user's code has imported torch too.
"""
