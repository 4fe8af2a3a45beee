//! The library functions that turn floats into text or files, and back. No derivative survives that.

use super::{c, cxx};
use crate::ir::{FloatKind, Op, Value, demangle};
use crate::model::limits::LONGEST_STREAM_CHAIN;

/// These write to a file or to a buffer. Those that can only print on the terminal are left out.
const C_OUTPUT: &str = "fprintf vfprintf dprintf:iip. __fprintf_chk:ipip. fwrite write \
                        sprintf snprintf vsprintf vsnprintf __sprintf_chk __snprintf_chk";
const C_INPUT: &str = "atof strtod strtof strtold fread read pread sscanf fscanf vsscanf vfscanf __isoc99_sscanf \
                       __isoc99_fscanf:ipp. __isoc23_sscanf:ipp. __isoc23_fscanf:ipp.";
const TERMINALS: [&str; 8] = [
    "stdout",
    "stderr",
    "_ZSt4cout",
    "_ZSt4cerr",
    "_ZSt4clog",
    "_ZNSt3__14coutE",
    "_ZNSt3__14cerrE",
    "_ZNSt3__14clogE",
];
/// Fortran's units for standard error and standard output.
const TERMINAL_UNITS: [i64; 2] = [0, 6];

pub fn parses_rust_float(name: &str) -> bool {
    name.contains("core::") && name.ends_with("::from_str") && ["f32", "f64"].iter().any(|float| name.contains(float))
}

/// Whether a stream, a `FILE` or a Fortran statement is plainly for the terminal.
fn is_terminal(mut stream: Value) -> bool {
    for _ in 0..LONGEST_STREAM_CHAIN {
        match stream.op() {
            Op::Load => return TERMINALS.contains(&stream.operand(0).name().as_str()),
            Op::Phi if stream.operand_count() == 1 => stream = stream.operand(0),
            Op::Call | Op::Invoke if stream.callee_name().starts_with("_FortranAioBeginExternal") => {
                let is_formatted = stream.callee_name().contains("Formatted");
                let unit = stream.operand(if is_formatted { 3 } else { 0 }).as_integer();
                return unit.is_some_and(|unit| TERMINAL_UNITS.contains(&unit));
            }
            Op::Call | Op::Invoke if cxx::is_in_std(&stream.callee_name()) && !stream.arguments().is_empty() => {
                stream = stream.operand(0)
            }
            _ => return stream.is_global_variable() && TERMINALS.contains(&stream.name().as_str()),
        }
    }
    false
}

/// Whether a call may write the floats that it is given to where the program can read them again.
pub fn writes_floats_out(call: Value) -> bool {
    let Some(callee) = call.callee() else { return false };
    let symbol = callee.name();
    let is_output = if cxx::is_in_std(&symbol) {
        let name = demangle(&symbol);
        ["operator<<", "::_M_insert<", "::write(", "::to_string", "::to_chars"].iter().any(|part| name.contains(part))
    } else {
        symbol.starts_with("_FortranAioOutput")
            || ["core::fmt::write", "alloc::fmt::format::format_inner"].contains(&demangle(&symbol).as_str())
            || (!callee.has_body() && c::lists(C_OUTPUT, callee, &symbol))
    };
    let stream = if symbol == "fwrite" { call.arguments().pop() } else { call.arguments().first().copied() };
    is_output && !stream.is_some_and(is_terminal)
}

/// Whether a call may make floats of what a file or a text holds.
pub fn reads_floats_in(call: Value) -> bool {
    let Some(callee) = call.callee() else { return false };
    let (symbol, name) = (callee.name(), demangle(&callee.name()));
    if cxx::is_in_std(&symbol) {
        let parts = ["operator>>", "::_M_extract<", "::read(", "::readsome(", "::from_chars("];
        return parts.iter().any(|part| name.contains(part));
    }
    symbol.starts_with("_FortranAioInput")
        || parses_rust_float(&name)
        || (!callee.has_body() && c::lists(C_INPUT, callee, &symbol))
}

/// For `stream >> x`, where `x` is a float or a complex number: its format, and how many floats it has.
pub fn extracted_floats(call: Value) -> Option<(FloatKind, u64)> {
    let symbol = call.callee_name();
    if !cxx::is_in_std(&symbol) || call.arguments().len() != 2 || !reads_floats_in(call) {
        return None;
    }
    let name = demangle(&symbol);
    for (ty, kind) in [("long double", FloatKind::Extended), ("double", FloatKind::Double), ("float", FloatKind::Float)]
    {
        if name.ends_with(&format!("({ty}&)")) {
            return Some((kind, 1));
        }
        if name.ends_with(&format!("::complex<{ty}>&)")) {
            return Some((kind, 2));
        }
    }
    None
}

/// For a call that reads from one of C's files: the buffers that it fills. It changes nothing else of the program's.
pub fn filled_from_file(call: Value) -> Option<Vec<Value>> {
    let (callee, mut arguments) = (call.callee().filter(|callee| !callee.has_body())?, call.arguments());
    let is = |table| c::lists(table, callee, &callee.name());
    if is("fread") {
        arguments.truncate(1);
    } else if is("read pread getc fgetc fscanf __isoc99_fscanf:ipp. __isoc23_fscanf:ipp.") {
        arguments.remove(0);
    } else {
        return None;
    }
    Some(arguments.into_iter().filter(|argument| argument.ty().is_pointer()).collect())
}

/// For a call of `scanf` or its kin with a constant format: the operands that it reads floats into.
pub fn scanned_floats(call: Value) -> Vec<(u32, FloatKind)> {
    let symbol = call.callee_name();
    let name = ["__isoc99_", "__isoc23_"].iter().find_map(|prefix| symbol.strip_prefix(prefix)).unwrap_or(&symbol);
    let place = match name {
        _ if call.callee().is_none_or(|callee| callee.has_body() || !callee.signature().is_variadic()) => None,
        "scanf" => Some(0),
        "sscanf" | "fscanf" => Some(1),
        _ => None,
    };
    let format = place
        .and_then(|place| call.arguments().get(place as usize).filter(|text| text.is_read_only_global())?.as_text());
    let (Some(mut operand), Some(format)) = (place, format.filter(|format| !format.contains('$'))) else {
        return Vec::new();
    };
    let (mut rest, mut found) = (format.as_str(), Vec::new());
    while let Some((_, after)) = rest.split_once('%') {
        let flags = after.find(|letter| !"*'0123456789hlLqjztm".contains(letter)).unwrap_or(after.len());
        let (flags, conversion) = after.split_at(flags);
        // A set may start with its own bracket.
        let start = if conversion.starts_with("[^") { 3 } else { 2 };
        let set = conversion.get(start..).filter(|_| conversion.starts_with('[')).and_then(|set| set.split_once(']'));
        rest = set.map_or(conversion.get(1..).unwrap_or_default(), |(_, after)| after);
        if conversion.starts_with('%') || flags.contains('*') {
            continue;
        }
        operand += 1;
        if conversion.starts_with(['a', 'e', 'f', 'g', 'A', 'E', 'F', 'G'])
            && (operand as usize) < call.arguments().len()
        {
            let is_long = flags.contains(['L', 'q']) || flags.contains("ll");
            let shorter = if flags.contains('l') { FloatKind::Double } else { FloatKind::Float };
            found.push((operand, if is_long { FloatKind::Extended } else { shorter }));
        }
    }
    found
}

/// How a call may pass text among its pointer arguments.
#[derive(Clone, Copy)]
pub enum Passage {
    FromFirst,
    ToFirst,
    /// Any way, then or later.
    Shared,
    /// The first stands for a file.
    WithFile,
}

pub fn passage_in(call: Value) -> Passage {
    let symbol = call.callee_name();
    if !cxx::is_in_std(&symbol) {
        return Passage::Shared;
    }
    let name = demangle(&symbol);
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if has(&["basic_filebuf", "fstream", "__basic_file"]) {
        Passage::WithFile
    } else if has(&["basic_streambuf", "swap", "to_chars", "from_chars"]) {
        Passage::Shared
    } else if reads_floats_in(call) || has(&["getline", "::get(", "::copy("]) {
        Passage::FromFirst
    } else {
        Passage::ToFirst
    }
}

/// Whether a call gives the text of its first argument, a character of that, or a statement that works on it.
pub fn returns_part_of_first(call: Value) -> bool {
    let symbol = call.callee_name();
    (cxx::is_in_std(&symbol) || symbol.starts_with("_FortranAioBeginInternal"))
        && call.arguments().first().is_some_and(|first| first.ty().is_pointer())
}
