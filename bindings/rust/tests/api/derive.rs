//! Users' own types as inputs.

#![forbid(unsafe_code)]

use std::hint::black_box;

use adjoin_grad::{Differentiable, ShapeError, accumulate_grad, check, grad};

#[derive(Clone, Copy, Debug, Differentiable, PartialEq)]
enum Activation {
    Identity,
    Square,
}

#[derive(Debug, Differentiable, PartialEq)]
struct Layer {
    activation: Activation,
    weights: Vec<f64>,
    bias: Option<f32>,
}

#[derive(Debug, Differentiable, PartialEq)]
struct Network {
    name: String,
    layers: Vec<Layer>,
    repeats: u8,
}

fn network(weights: [f64; 3], bias: f32) -> Network {
    let first = Layer { activation: Activation::Square, weights: weights[..2].to_vec(), bias: Some(bias) };
    let second = Layer { activation: Activation::Identity, weights: weights[2..].to_vec(), bias: None };
    black_box(Network { name: "small".into(), layers: vec![first, second], repeats: 2 })
}

fn output(network: &Network) -> f64 {
    let apply = |signal: f64, layer: &Layer| {
        let sum = signal * layer.weights.iter().product::<f64>() + f64::from(layer.bias.unwrap_or(0.0));
        if layer.activation == Activation::Square { sum * sum } else { sum }
    };
    network.layers.iter().fold(f64::from(network.repeats), apply)
}

#[test]
fn nested_structs_of_mixed_fields() {
    // The output is (2ab + bias)² c.
    let point = network([2.0, 3.0, 5.0], 1.0);
    assert_eq!(grad(output, &point), network([780.0, 520.0, 169.0], 130.0));
    assert_eq!(check(output, &point), Ok(()));
}

#[test]
fn a_difference_in_shape_is_found_at_any_depth() {
    let point = network([2.0, 3.0, 5.0], 1.0);
    let changes: [fn(&mut Network); 2] = [|n| n.layers[1].weights.clear(), |n| n.layers[0].bias = None];
    for change in changes {
        let mut gradient = point.zeros();
        change(&mut gradient);
        assert_eq!(accumulate_grad(output, &point, &mut gradient), Err(ShapeError::Gradient));
    }
}

#[test]
fn floats_are_visited_in_the_order_of_the_fields() {
    let (mut point, mut floats) = (network([2.0, 3.0, 5.0], 1.0), Vec::new());
    point.update_floats(&mut |float| 10.0 * float);
    point.for_each_float(&mut |float| floats.push(float));
    assert_eq!(floats, [20.0, 30.0, 10.0, 50.0]);
}

#[test]
fn generic_tuple_structs() {
    #[derive(Debug, Differentiable, PartialEq)]
    struct Scaled<T, const N: usize>([T; N], T);

    let f = |Scaled([x, y], scale): &Scaled<f32, 2>| scale * x * y;
    assert_eq!(grad(f, &Scaled([2.0, 3.0], 5.0)), Scaled([15.0, 10.0], 6.0));
}

#[test]
fn recursive_structs() {
    #[derive(Debug, Differentiable, PartialEq)]
    struct List {
        value: f64,
        rest: Option<Box<List>>,
    }

    fn product(list: &List) -> f64 {
        list.value * list.rest.as_deref().map_or(1.0, product)
    }
    let pair = |a, b| black_box(List { value: a, rest: Some(Box::new(List { value: b, rest: None })) });
    assert_eq!(grad(product, &pair(2.0, 3.0)), pair(3.0, 2.0));
}
