//! The guest thread that is making a call: its memory and its descriptors.

use crate::protocol;
use crate::refusal::{Answer, Refusal};
use bytemuck::Pod;
use std::io::Read;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;

/// The most that one call copies in.
const READ_LIMIT: usize = 64 << 20;

pub(crate) struct Caller(pub UnixStream);

/// The path by which the guest can open one of this process's files.
pub(crate) fn path_of(file: &impl AsRawFd) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

impl Caller {
    fn order(&self, order: u64, a: u64, b: usize, bytes: &[u8]) -> Answer {
        protocol::send(&self.0, [order, a, b as u64], bytes).map_err(|_| Refusal::GONE)
    }

    fn answer(&self) -> Answer<u64> {
        Ok(protocol::receive(&self.0).map_err(|_| Refusal::GONE)?[0])
    }

    pub fn read_slice<T: Pod>(&self, address: u64, count: u32) -> Answer<Vec<T>> {
        let bytes = count as usize * size_of::<T>();
        if bytes == 0 {
            return Ok(Vec::new());
        }
        if address == 0 || bytes > READ_LIMIT {
            return Err(Refusal::FAULT);
        }
        let mut values = vec![T::zeroed(); count as usize];
        self.order(protocol::READ, address, bytes, &[])?;
        (&self.0).read_exact(bytemuck::cast_slice_mut(&mut values)).map_err(|_| Refusal::GONE)?;
        Ok(values)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Answer {
        match (address, bytes) {
            (_, []) => Ok(()),
            (0, _) => Err(Refusal::FAULT),
            _ => self.order(protocol::WRITE, address, bytes.len(), bytes),
        }
    }

    /// Gives the guest a descriptor of its own for `file`.
    pub fn open(&self, file: &impl AsRawFd) -> Answer<RawFd> {
        let path = path_of(file);
        self.order(protocol::OPEN, 0, path.len(), path.as_bytes())?;
        Some(self.answer()? as RawFd).filter(|&fd| fd >= 0).ok_or(Refusal::MFILE)
    }

    /// The inode behind one of the guest's descriptors.
    pub fn identify(&self, fd: RawFd) -> Answer<u64> {
        self.order(protocol::IDENTIFY, fd as u64, 0, &[])?;
        Some(self.answer()?).filter(|&inode| inode != 0).ok_or(Refusal::BADF)
    }

    pub fn finish(&self, answer: Answer) -> Answer {
        self.order(protocol::DONE, answer.err().map_or(0, |refusal| refusal.errno.raw_os_error() as u64), 0, &[])
    }
}

/// An ioctl's argument. As in the kernel, a field past the end of the caller's struct reads as zero.
pub(crate) struct Argument(pub Vec<u8>);

impl Argument {
    /// The struct that the caller passed in.
    pub fn get<T: Pod>(&self) -> T {
        let mut value = T::zeroed();
        let length = self.0.len().min(size_of::<T>());
        bytemuck::bytes_of_mut(&mut value)[..length].copy_from_slice(&self.0[..length]);
        value
    }

    /// Sets the struct that the caller gets back.
    pub fn set<T: Pod>(&mut self, value: T) -> Answer {
        let length = self.0.len().min(size_of::<T>());
        self.0[..length].copy_from_slice(&bytemuck::bytes_of(&value)[..length]);
        Ok(())
    }
}
