//! Doorbell's CPU backend: packets and compute through the interpreter.
