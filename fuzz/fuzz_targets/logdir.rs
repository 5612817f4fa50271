//! Checks that a partition with damaged files gives the right answer, or a correct prefix of it and
//! then an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|case: kseek_fuzz::logdir::Case| case.check());
