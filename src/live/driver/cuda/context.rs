//! A GPU's context, with its memory and what it can reach.

use std::ffi::c_int;

use cudarc::driver::sys;

use super::status::{CUDA_ERROR_TOO_MANY_PEERS, check, name_of};
use super::{NO_FLAGS, device};
use crate::base::words;
use crate::live::driver::host_buffer::HostBuffer;
use crate::live::driver::{Fault, Refusal};

/// A GPU's primary context, and the one allocation in it.
pub(crate) struct Context {
    pub(super) handle: sys::CUcontext,
    device: sys::CUdevice,
    memory: sys::CUdeviceptr,
    memory_bytes: usize,
}

// SAFETY: the driver lets any thread use a context once it has made it current.
unsafe impl Send for Context {}

impl Context {
    /// Leaves the new context current. `choose_size` is given the free bytes, and picks how many
    /// to allocate.
    pub(crate) fn new(
        ordinal: usize,
        choose_size: impl FnOnce(usize) -> usize,
    ) -> Result<Self, Fault> {
        let device = device(ordinal as c_int)?;
        let mut handle = std::ptr::null_mut();
        // SAFETY: the driver writes one handle.
        check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut handle, device) })?;
        // SAFETY: the driver has just given this handle.
        check(unsafe { sys::cuCtxSetCurrent(handle) })?;

        let mut free_bytes = 0;
        let mut total_bytes = 0;
        // SAFETY: the driver writes one size through each pointer.
        check(unsafe { sys::cuMemGetInfo_v2(&mut free_bytes, &mut total_bytes) })?;
        let memory_bytes = choose_size(free_bytes);
        let mut memory = 0;
        // SAFETY: the driver writes one device pointer.
        check(unsafe { sys::cuMemAlloc_v2(&mut memory, memory_bytes) })?;
        Ok(Self {
            handle,
            device,
            memory,
            memory_bytes,
        })
    }

    /// Every other call acts on the context that its thread made current last.
    pub(crate) fn make_current(&self) -> Result<(), Fault> {
        // SAFETY: the handle stays valid.
        check(unsafe { sys::cuCtxSetCurrent(self.handle) })
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// Panics unless `bytes` from `offset` on are inside the allocation.
    pub(super) fn pointer(&self, offset: usize, bytes: usize) -> sys::CUdeviceptr {
        assert!(offset <= self.memory_bytes && bytes <= self.memory_bytes - offset);
        self.memory + offset as u64
    }

    pub(crate) fn pin(&self, buffer: &HostBuffer) -> Result<(), Refusal> {
        let bytes = buffer.bytes();
        let start = buffer.pointer(0, bytes).cast();
        // SAFETY: the range is mapped, and no copy uses it after its buffer is dropped.
        let result = unsafe { sys::cuMemHostRegister_v2(start, bytes, NO_FLAGS) };
        check(result).map_err(|_| {
            let size = words::size(bytes as u64);
            Refusal::unexpected(
                format!(
                    "{size} of host memory could not be pinned ({})",
                    name_of(result)
                ),
                "raise the memlock limit (ulimit -l) and the job's memory limit",
            )
        })
    }

    pub(crate) fn unpin(&self, buffer: &HostBuffer) -> Result<(), Fault> {
        let start = buffer.pointer(0, buffer.bytes()).cast();
        // SAFETY: the range is mapped, and every copy is waited for before its request is answered.
        check(unsafe { sys::cuMemHostUnregister(start) })
    }

    /// Lets `work` reach the peer's memory, and no longer: without an NVSwitch, a GPU can have only
    /// eight peers at a time.
    pub(crate) fn with_peer_access<T>(
        &self,
        peer: &Self,
        work: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.enable_peer_access(peer)?;
        let outcome = work();
        let disabled = self.disable_peer_access(peer);
        // The work's own error is the cause of any that follows.
        let value = outcome?;
        disabled?;
        Ok(value)
    }

    fn disable_peer_access(&self, peer: &Self) -> Result<(), Fault> {
        self.make_current()?;
        // SAFETY: the peer's handle stays valid.
        check(unsafe { sys::cuCtxDisablePeerAccess(peer.handle) })
    }

    fn enable_peer_access(&self, peer: &Self) -> Result<(), Fault> {
        self.make_current()?;
        let mut can_access = 0;
        // SAFETY: the driver writes one integer.
        check(unsafe { sys::cuDeviceCanAccessPeer(&mut can_access, self.device, peer.device) })?;
        if can_access == 0 {
            let why = "CUDA offers no peer access between them";
            return Err(Refusal::expected(why, "see `nvidia-smi topo -p2p w`").into());
        }
        // SAFETY: the peer's handle stays valid.
        let result = unsafe { sys::cuCtxEnablePeerAccess(peer.handle, NO_FLAGS) };
        match result as u32 {
            CUDA_ERROR_TOO_MANY_PEERS => {
                let why = "other programs have taken up all the peers that it can have";
                Err(Refusal::unexpected(why, "probe again when the machine is idle").into())
            }
            _ => check(result),
        }
    }
}
