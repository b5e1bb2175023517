//! The GPU half of a PS4/PS5 emulator.
