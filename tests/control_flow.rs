//! Functions whose blocks are joined at random, by branches, switches and calls that throw, get the right value
//! and gradient. Most have loops with several entries. `ADJOIN_GRAPHS` sets how many there are.

mod common;

use std::fmt::Write;

use common::{Scratch, assert_close};
use fastrand::Rng;

/// Each function stops after this many blocks.
const STEPS: u32 = 40;
const POINT: [f64; 2] = [0.9, 0.4];

/// Prints each function's value and gradient. `may_throw` stays unseen, so its calls remain invokes.
const DRIVER: &str = r#"
    extern "C" int printf(const char *, ...);
    extern "C" void may_throw(int does) { if (does) throw does; }
    extern "C" void (*const gradients[])(double *x, double *dx, int steps);
    int main() {
      for (int i = 0; gradients[i]; i++) {
        double x[] = {POINT}, dx[] = {1, 0};
        gradients[i](x, dx, STEPS);
        printf("%.17g %.17g %.17g\n", x[0], dx[0], dx[1]);
      }
    }"#;

const DECLARATIONS: &str = "declare void @__adjoin_autodiff(ptr, ...)
declare void @may_throw(i32)
declare double @llvm.sin.f64(double)
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch() nounwind
";

/// Where a block goes, by two bits of a pseudo-random state. Targets may repeat.
enum Way {
    Jump(usize),
    Branch([usize; 2]),
    Switch([usize; 4]),
    /// The second is reached through its landing pad, which all that unwind to it share.
    Invoke([usize; 2]),
}

/// Block `i` adds `factor(i) * sin(q)` to `p`, or the other way round if `i` is odd.
struct Graph {
    start: Way,
    /// For each block: whether the function may end there, and its way on.
    blocks: Vec<(bool, Way)>,
}

fn factor(block: usize) -> f64 {
    (block + 1) as f64 / 64.0
}

impl Way {
    fn random(random: &mut Rng, blocks: usize) -> Self {
        let targets = [(); 4].map(|()| random.usize(..blocks));
        match random.u8(..6) {
            0 => Way::Jump(targets[0]),
            1..=3 => Way::Branch([targets[0], targets[1]]),
            4 => Way::Switch(targets),
            _ => Way::Invoke([targets[0], targets[1]]),
        }
    }

    fn follow(&self, state: u32) -> usize {
        let choice = (state >> 30) as usize;
        match self {
            Way::Jump(target) => *target,
            Way::Branch(targets) | Way::Invoke(targets) => targets[choice / 2],
            Way::Switch(targets) => targets[choice],
        }
    }

    /// Moves the state on and takes this way. `at` makes the names unique.
    fn ir(&self, at: &str) -> String {
        let last = match self {
            Way::Jump(a) => format!("br label %b{a}"),
            Way::Branch([a, b]) => format!("br i1 %high{at}, label %b{b}, label %b{a}"),
            Way::Switch([a, b, c, d]) => {
                format!(
                    "switch i32 %choice{at}, label %b{d} [i32 0, label %b{a} i32 1, label %b{b} i32 2, label %b{c}]"
                )
            }
            Way::Invoke([a, b]) => format!("invoke void @may_throw(i32 %bit{at}) to label %b{a} unwind label %pad{b}"),
        };
        format!(
            "%old{at} = load i32, ptr %state
            %product{at} = mul i32 %old{at}, 1664525
            %new{at} = add i32 %product{at}, 1013904223
            store i32 %new{at}, ptr %state
            %choice{at} = lshr i32 %new{at}, 30
            %bit{at} = lshr i32 %new{at}, 31
            %high{at} = icmp slt i32 %new{at}, 0
            {last}\n"
        )
    }
}

impl Graph {
    fn random(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let count = random.usize(2..10);
        let start = Way::random(&mut random, count);
        let mut blocks = Vec::new();
        for block in 0..count {
            let way = Way::random(&mut random, count);
            // Each cycle has a block that leads back, so those alone need to test for the end.
            let leads_back = (0..4).any(|choice| way.follow(choice << 30) <= block);
            blocks.push((leads_back || random.bool(), way));
        }
        Self { start, blocks }
    }

    /// The final `p` and its gradient, by dual numbers.
    fn expected(&self) -> [f64; 3] {
        let mut numbers = [[POINT[0], 1.0, 0.0], [POINT[1], 0.0, 1.0]];
        let (mut way, mut state, mut done) = (&self.start, STEPS, 0);
        loop {
            state = state.wrapping_mul(1664525).wrapping_add(1013904223);
            let block = way.follow(state);
            let [source, by_p, by_q] = numbers[1 - block % 2];
            let change = [source.sin(), source.cos() * by_p, source.cos() * by_q];
            for (part, change) in numbers[block % 2].iter_mut().zip(change) {
                *part += factor(block) * change;
            }
            done += 1;
            let (may_end, next) = &self.blocks[block];
            if *may_end && done >= STEPS {
                return numbers[0];
            }
            way = next;
        }
    }

    fn ir(&self, number: usize) -> String {
        let mut text = format!(
            "define void @gradient{number}(ptr %x, ptr %dx, i32 %steps) {{
              call void (ptr, ...) @__adjoin_autodiff(ptr @f{number}, ptr %x, ptr %dx, i32 %steps)
              ret void
            }}
            define internal void @f{number}(ptr %x, i32 %steps) personality ptr @__gxx_personality_v0 {{
              %v0 = alloca double
              %v1 = alloca double
              %state = alloca i32
              %done = alloca i32
              %p = load double, ptr %x
              %second = getelementptr double, ptr %x, i64 1
              %q = load double, ptr %second
              store double %p, ptr %v0
              store double %q, ptr %v1
              store i32 %steps, ptr %state
              store i32 0, ptr %done
              {}",
            self.start.ir("")
        );
        for (i, (may_end, way)) in self.blocks.iter().enumerate() {
            let (target, source, factor) = (i % 2, 1 - i % 2, factor(i));
            let end = if *may_end { format!("i1 %ends{i}, label %end, label %on{i}") } else { format!("label %on{i}") };
            let way = way.ir(&i.to_string());
            writeln!(
                text,
                "pad{i}:
                  %thrown{i} = landingpad {{ ptr, i32 }} catch ptr null
                  %exception{i} = extractvalue {{ ptr, i32 }} %thrown{i}, 0
                  call ptr @__cxa_begin_catch(ptr %exception{i})
                  call void @__cxa_end_catch()
                  br label %b{i}
                b{i}:
                  %source{i} = load double, ptr %v{source}
                  %target{i} = load double, ptr %v{target}
                  %sine{i} = call double @llvm.sin.f64(double %source{i})
                  %change{i} = fmul double %sine{i}, {factor:?}
                  %sum{i} = fadd double %target{i}, %change{i}
                  store double %sum{i}, ptr %v{target}
                  %before{i} = load i32, ptr %done
                  %after{i} = add i32 %before{i}, 1
                  store i32 %after{i}, ptr %done
                  %ends{i} = icmp uge i32 %after{i}, %steps
                  br {end}
                on{i}:
                  {way}"
            )
            .unwrap();
        }
        text + "end:\n%result = load double, ptr %v0\nstore double %result, ptr %x\nret void\n}\n"
    }
}

#[test]
fn random_graphs_keep_their_meaning() {
    let count = std::env::var("ADJOIN_GRAPHS").map_or(60, |text| text.parse().unwrap());
    let graphs: Vec<_> = (0..count).map(Graph::random).collect();
    let functions: String = graphs.iter().enumerate().map(|(number, graph)| graph.ir(number)).collect();
    let table: String = (0..count).map(|number| format!("ptr @gradient{number}, ")).collect();
    let module = format!("{DECLARATIONS}{functions}@gradients = constant [{} x ptr] [{table}ptr null]", count + 1);
    let driver = format!("#define POINT {}, {}\n#define STEPS {STEPS}\n{DRIVER}", POINT[0], POINT[1]);
    let scratch = Scratch::with(&[("graphs.ll", &module), ("driver.cpp", &driver)]);
    scratch.run("clang++-22 -w $(adjoin flags clang) graphs.ll driver.cpp").succeeds();
    for command in ["./a.out", "ADJOIN_TAPE_BUDGET=1 ./a.out"] {
        let printed = scratch.run(command).numbers();
        assert_eq!(printed.len(), 3 * graphs.len());
        for (graph, actual) in graphs.iter().zip(printed.chunks(3)) {
            assert_close(actual, &graph.expected());
        }
    }
}
