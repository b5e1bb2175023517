//! Page protection, faults and signals.

use crate::kit::*;
use doorbell::{Access, BackendChoice, Gpu, Protection, Span};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

fn trapped(memory: &Native) -> Gpu {
    let gpu = gpu(BackendChoice::Adapter(None));
    memory.map(&gpu);
    gpu
}

#[test]
fn writing_every_other_page_of_a_large_buffer_takes_few_of_the_processs_mappings() {
    const BYTES: u64 = 320 << 20;
    const PIECE: u64 = 16 << 20;
    let memory = Native::new(Kind::Trapped, DATA, BYTES);
    let gpu = trapped(&memory);
    gpu.map(Span::new(DATA + BYTES, PIECE)).unwrap();
    let read = |offset| run(&gpu, stream().copy(DATA + BYTES, DATA + offset, PIECE as u32));
    (0..BYTES).step_by(PIECE as usize).for_each(read);
    for round in [1, 2] {
        (0..BYTES / round).step_by(0x2000).for_each(|offset| memory.store(&gpu, DATA + offset, round as u32));
    }
    let limit: u64 = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap().trim().parse().unwrap();
    let mappings = region::query_range(memory.word(DATA).as_ptr(), BYTES as usize).unwrap().count();
    assert!(mappings as u64 <= limit / 3);
    for (offset, value) in [(0, 2), (BYTES - PIECE, 1)] {
        read(offset);
        let found = |page| gpu.read_value::<u32>(DATA + BYTES + page * 0x1000).unwrap();
        assert!((0..PIECE / 0x1000).all(|page| found(page) == if page % 2 == 0 { value } else { 0 }));
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn code_in_a_page_that_the_gpu_has_used_still_runs() {
    /// `mov al, 7; ret`
    const RETURN_7: u32 = 0xc3_07b0;
    for told_later in [false, true] {
        let memory = Native::new(Kind::Trapped, DATA, 0x1000);
        let code = memory.word(DATA).as_ptr();
        if !told_later {
            // SAFETY: the page is the test's own.
            unsafe { region::protect(code, 4, region::Protection::READ_WRITE_EXECUTE) }.unwrap();
        }
        let gpu = trapped(&memory);
        memory.store(&gpu, DATA, RETURN_7);
        for round in 1..=2 {
            run(&gpu, increment(&mut stream(), DATA + 64, 1));
            if told_later {
                gpu.set_guest_executable(Span::new(DATA, 0x1000), true).unwrap();
            }
            // SAFETY: the page holds a function of this type.
            assert_eq!(unsafe { std::mem::transmute::<*mut u32, extern "C" fn() -> u8>(code) }(), 7);
            assert_eq!(memory.load(DATA + 64), round);
        }
    }
}

#[test]
fn a_fault_that_doorbells_protection_did_not_cause_is_not_claimed() {
    let memory = Native::new(Kind::Trapped, DATA, 0x100_0000);
    let gpu = trapped(&memory);
    run(&gpu, increment(&mut stream(), DATA, 1));
    let [used, unused] = [DATA, DATA + 0xff_0000].map(|address| memory.word(address).as_ptr().cast());
    assert!(!gpu.handle_fault(unused, Access::Write));
    // Fetching an instruction from a page that is not executable faults again once the page is readable.
    assert_eq!([(); 2].map(|()| gpu.handle_fault(used, Access::Read)), [true, false]);
    // Another thread's fault may have come just before the page was opened.
    let used = used.addr();
    assert!(std::thread::scope(|scope| scope.spawn(|| gpu.handle_fault(used as _, Access::Read)).join().unwrap()));
}

#[test]
fn a_signal_whose_handler_touches_trapped_memory_waits_until_doorbell_holds_no_lock() {
    static TOUCHED: AtomicPtr<u32> = AtomicPtr::new(std::ptr::null_mut());
    static SEEN: AtomicU32 = AtomicU32::new(0);
    extern "C" fn on_signal(_: libc::c_int) {
        // SAFETY: the signal is raised only while the memory is there.
        SEEN.store(unsafe { TOUCHED.load(Ordering::Relaxed).read_volatile() }, Ordering::Relaxed);
    }
    const FAR: u64 = DATA + 0x100_0000;
    let memory = Native::new(Kind::Trapped, DATA, 0x200_0000);
    TOUCHED.store(memory.word(FAR).as_ptr(), Ordering::Relaxed);
    // SAFETY: no other test uses this signal.
    unsafe { libc::signal(libc::SIGUSR1, on_signal as *const () as usize) };
    let mut config = config(BackendChoice::Adapter(None));
    let (system, first) = (config.protect.clone(), memory.word(DATA).as_ptr().addr());
    config.protect = Arc::new(move |pages, protection| {
        system(pages, protection);
        if pages.addr().get() == first && protection != Protection::NoAccess {
            // SAFETY: it signals this thread, which has a handler.
            unsafe { libc::raise(libc::SIGUSR1) };
        }
    });
    let gpu = Gpu::new(config).unwrap();
    load_code(&gpu);
    memory.map(&gpu);
    let ways: [&dyn Fn(); 3] =
        [&|| assert_eq!(memory.load(DATA), 1), &|| assert!(gpu.handle_fault(first as _, Access::Read)), &|| {
            gpu.begin_io(Span::new(DATA, 4)).unwrap()
        }];
    for (way, round) in ways.into_iter().zip(1..) {
        run(&gpu, increment(increment(&mut stream(), DATA, 1), FAR, 1));
        way();
        assert_eq!(SEEN.load(Ordering::Relaxed), round);
    }
}

#[test]
fn a_file_is_read_into_the_guests_view_while_the_gpu_uses_the_rest_of_its_pages() {
    let (file, span) = (tempfile::tempfile().unwrap(), Span::new(DATA + 8, 0x1000));
    file.write_all_at(bytemuck::cast_slice(&[40u32; 0x400]), 0).unwrap();
    for (kind, captures) in Kind::ALL.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let (memory, capture) = (Native::new(kind, DATA, 0x4000), tempfile::NamedTempFile::new().unwrap());
        let gpu = trapped(&memory);
        if captures {
            gpu.start_capture(capture.path(), "file").unwrap();
        }
        run(&gpu, increment(&mut stream(), DATA, 0x800));
        gpu.begin_io(span).unwrap();
        gpu.begin_io(Span::new(DATA + 16, 4)).unwrap();
        gpu.end_io(Span::new(DATA + 16, 4)).unwrap();
        assert_eq!(memory.load(DATA + 8), 1);
        memory.store(&gpu, DATA, 10);
        run(&gpu, increment(&mut stream(), DATA, 2));
        // SAFETY: the bytes lie in the view, and nothing else uses them now.
        let bytes = unsafe { std::slice::from_raw_parts_mut(memory.word(DATA + 8).as_ptr().cast(), 0x1000) };
        file.read_exact_at(bytes, 0).unwrap();
        assert_eq!(memory.load(DATA), 11);
        gpu.end_io(span).unwrap();
        assert!(gpu.end_io(span).is_err());

        memory.store(&gpu, DATA + 4, 20);
        run(&gpu, increment(&mut stream(), DATA, 0x800));
        assert_eq!([0, 4, 8, 0x1004, 0x1008].map(|offset| memory.load(DATA + offset)), [12, 21, 41, 41, 2], "{kind:?}");
        if captures {
            gpu.finish_capture().unwrap();
            assert!(crate::captures::replay_everywhere(capture.path()).starts_with(&[12, 21, 41]));
        }
    }
}
