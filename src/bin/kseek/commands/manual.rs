//! `kseek help` and `kseek man`, both generated from clap's definition of the flags.

use std::{fs, iter};

use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::failure::{Failure, Result};
use crate::flags;
use crate::print::Output;

pub(super) fn help(flags: &flags::Help) -> Result<()> {
    flags::print_help(flags.name.as_deref()).map_err(Failure::from_stdout)
}

pub(super) fn pages(flags: &flags::Man) -> Result<()> {
    let mut kseek = flags::grammar();
    kseek.build();
    if let Some(dir) = &flags.dir {
        let write = |command: &clap::Command| {
            let path = dir.join(Man::new(command.clone()).get_filename());
            let written = fs::create_dir_all(dir).and_then(|()| fs::write(&path, page(command)?));
            written
                .map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display())))
        };
        return iter::once(&kseek).chain(kseek.get_subcommands()).try_for_each(write);
    }
    let command = match &flags.command {
        Some(name) => {
            kseek.find_subcommand(name).ok_or_else(|| format!("there is no command '{name}'"))?
        }
        None => &kseek,
    };
    let page = page(command).map_err(Failure::from_stdout)?;
    let mut output = Output::raw();
    output.record(|out| out.extend(page))?;
    output.flush()
}

fn page(command: &clap::Command) -> std::io::Result<Vec<u8>> {
    let mut page = Vec::new();
    Man::new(command.clone().after_help(None))
        .source(concat!("kseek ", env!("CARGO_PKG_VERSION")))
        .render(&mut page)?;
    // The examples and the exit codes start with a heading and are already laid out, so roff must
    // not reflow them.
    for section in command.get_before_help().into_iter().chain(command.get_after_help()) {
        let section = section.to_string();
        let (heading, body) = section.split_once(":\n").unwrap_or_default();
        let mut roff = Roff::new();
        roff.control("SH", [heading.to_uppercase().as_str()])
            .control("nf", [])
            .text([roman(body)])
            .control("fi", []);
        page.extend(roff.to_roff().bytes());
    }
    Ok(page)
}
