//! What a title asks at its scale: tables of textures, pointers into gigabytes, and more memory than the device has.

mod budget;
mod histories;
mod pointers;
mod tables;
