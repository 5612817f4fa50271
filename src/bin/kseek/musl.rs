//! Replaces the two parts of musl that make a static build up to twice as slow as one with glibc.
//!
//! musl's allocator returns each large block to the kernel at once, so the next one takes page
//! faults. Its `memcpy` for x86-64 copies the ends of a range one byte at a time, and formatting a
//! record is dozens of short copies.

#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(all(target_arch = "x86_64", any(target_env = "musl", all(test, unix))))]
#[expect(unsafe_code, reason = "the compiler would turn such a function into a call to itself")]
mod copy {
    // The linker then leaves out musl's own, which must be replaced together.
    #[cfg(target_env = "musl")]
    std::arch::global_asm!(".globl memcpy, memmove", "memcpy:", "memmove:", "jmp {}", sym memmove);

    /// C's `memmove`, which also serves as `memcpy`.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid for `length` bytes. No access goes outside them: a length that is
    /// not a whole number of pieces is covered by a piece at each end, and those overlap. A piece is
    /// always loaded before any store that could overwrite it.
    #[unsafe(naked)]
    unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
        // `to` is in rdi, `from` in rsi and `length` in rdx.
        std::arch::naked_asm!(
            "    mov rax, rdi",
            "    cmp rdx, 32; ja 5f",
            "    cmp rdx, 16; jb 2f",
            // From 16 to 32 bytes.
            "    movups xmm0, [rsi]; movups xmm1, [rsi + rdx - 16]",
            "    movups [rdi], xmm0; movups [rdi + rdx - 16], xmm1; ret",
            // From 8 to 15.
            "2:  cmp rdx, 8; jb 3f",
            "    mov rcx, [rsi]; mov rsi, [rsi + rdx - 8]",
            "    mov [rdi], rcx; mov [rdi + rdx - 8], rsi; ret",
            // From 4 to 7.
            "3:  cmp rdx, 4; jb 4f",
            "    mov ecx, [rsi]; mov esi, [rsi + rdx - 4]",
            "    mov [rdi], ecx; mov [rdi + rdx - 4], esi; ret",
            // Up to 3: the first byte, the middle one and the last.
            "4:  test rdx, rdx; jz 9f",
            "    mov r8, rdx; shr r8, 1",
            "    movzx ecx, byte ptr [rsi]; movzx r9d, byte ptr [rsi + r8]",
            "    movzx esi, byte ptr [rsi + rdx - 1]",
            "    mov [rdi], cl; mov [rdi + r8], r9b; mov [rdi + rdx - 1], sil; ret",
            // More than 32. If `to` lies inside the source, the copy must go backward.
            "5:  mov rcx, rdi; sub rcx, rsi; cmp rcx, rdx; jb 7f",
            "    cmp rdx, 2048; jb 6f",
            "    mov rcx, rdx; rep movsb; ret",
            "6:  movups xmm2, [rsi + rdx - 32]; movups xmm3, [rsi + rdx - 16]",
            "    lea rcx, [rdi + rdx - 32]",
            "62: movups xmm0, [rsi]; movups xmm1, [rsi + 16]",
            "    movups [rdi], xmm0; movups [rdi + 16], xmm1",
            "    add rsi, 32; add rdi, 32; cmp rdi, rcx; jb 62b",
            "    movups [rcx], xmm2; movups [rcx + 16], xmm3; ret",
            "7:  movups xmm2, [rsi]; movups xmm3, [rsi + 16]",
            "72: movups xmm0, [rsi + rdx - 32]; movups xmm1, [rsi + rdx - 16]",
            "    movups [rdi + rdx - 32], xmm0; movups [rdi + rdx - 16], xmm1",
            "    sub rdx, 32; cmp rdx, 32; ja 72b",
            "    movups [rdi], xmm2; movups [rdi + 16], xmm3",
            "9:  ret",
        )
    }

    #[test]
    fn every_length_and_overlap_is_copied_and_nothing_else() {
        let original = Vec::from_iter((0..10_000_u32).map(|at| (at % 251) as u8));
        let from = 4000;
        for length in (0..200).chain(2040..2056).chain([3000]) {
            for to in (from - 70..from + 70).chain([0, from - length, from + length, 7000]) {
                let (mut bytes, mut expected) = (original.clone(), original.clone());
                expected.copy_within(from..from + length, to);
                let start = bytes.as_mut_ptr();
                // SAFETY: Both ranges end at or before byte 10,000.
                let returned = unsafe { memmove(start.add(to), start.add(from), length) };
                assert!(
                    bytes == expected && returned == start.wrapping_add(to),
                    "{length} to {to}"
                );
            }
        }
    }
}
