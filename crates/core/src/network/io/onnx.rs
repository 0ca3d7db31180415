//! Models as ONNX graphs.
//!
//! burn-onnx's exporter is experimental, adds a backend to the build, and works by tracing, so it
//! would record our convolutions as matrix products. Written from the program, a graph has `Conv`.

use prost::Message;

use crate::{
    game::WIDTH,
    network::{Head, Model, Op},
};

const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;
const FLOAT: i32 = 1;
const INT64: i32 = 7;

impl Model {
    /// A graph from `input`, `[batch, inputs]` of 0 and 1, to `output`, `[batch, outputs]`.
    pub fn to_onnx(&self) -> Vec<u8> {
        let blueprint = &self.blueprint;
        let mut graph = Graph {
            name: blueprint.to_string(),
            input: vec![matrix("input", blueprint.inputs())],
            output: vec![matrix("output", blueprint.outputs())],
            ..Graph::default()
        };
        let program = blueprint.program();
        let mut values: Vec<String> = Vec::new();
        for op in &program.ops {
            // `first`, and then the tensors of a layer, which join the graph here.
            let with = |graph: &mut Graph, first: &str, layer: usize| {
                let mut names = vec![first.to_owned()];
                for tensor in program.layers[layer].tensors() {
                    graph.initializer.push(Tensor {
                        dims: tensor.shape.iter().map(|&size| size as i64).collect(),
                        data_type: FLOAT,
                        name: tensor.name.clone(),
                        raw_data: self.tensor_bytes(&tensor),
                    });
                    names.push(tensor.name);
                }
                names
            };
            let value = match *op {
                Op::Planes => self.planes(&mut graph),
                Op::SparseLinear { layer } => {
                    let operands = with(&mut graph, "input", layer);
                    graph.add("Gemm", operands, [int("transB", 1)])
                }
                Op::Linear { from, layer } => {
                    let flat = graph.add("Flatten", vec![values[from].clone()], []);
                    let operands = with(&mut graph, &flat, layer);
                    graph.add("Gemm", operands, [int("transB", 1)])
                }
                Op::Convolution { from, layer } => {
                    let operands = with(&mut graph, &values[from], layer);
                    graph.add("Conv", operands, [list("pads", &[1; 4])])
                }
                Op::Add(a, b) => graph.add("Add", vec![values[a].clone(), values[b].clone()], []),
                Op::Relu(from) => graph.add("Relu", vec![values[from].clone()], []),
            };
            values.push(value);
        }
        graph.node.push(Node {
            input: values.split_off(program.output()),
            output: vec!["output".into()],
            op_type: "Identity".into(),
            attribute: Vec::new(),
        });
        let metadata_props =
            vec![Entry { key: "minolab".into(), value: crate::store::to_json(self).to_string() }];
        File {
            ir_version: IR_VERSION,
            producer_name: "minolab".into(),
            graph: Some(graph),
            opset_import: vec![Opset { version: OPSET }],
            metadata_props,
        }
        .encode_to_vec()
    }

    /// Turns the flat input into a CNN's planes.
    fn planes(&self, graph: &mut Graph) -> String {
        let (height, width) = (self.blueprint.height() as i64, WIDTH as i64);
        let mut part = |start: i64, end: i64, shape: [i64; 4]| {
            let bounds = [start, end, 1].map(|bound| graph.constant(&[bound]));
            let slice =
                graph.add("Slice", ["input".into()].into_iter().chain(bounds).collect(), []);
            let shape = graph.constant(&shape);
            graph.add("Reshape", vec![slice, shape], [])
        };
        let cells = part(0, height * width, [-1, 1, height, width]);
        let piece = (self.blueprint.head == Head::Policy)
            .then(|| part(height * width, height * width + 7, [-1, 7, 1, 1]));
        let zeros = graph.add("Sub", vec![cells.clone(), cells.clone()], []);
        let others = match piece {
            Some(piece) => graph.add("Add", vec![zeros, piece], []),
            None => graph.add("Exp", vec![zeros], []),
        };
        graph.add("Concat", vec![cells, others], [int("axis", 1)])
    }
}

impl Graph {
    /// Adds a node, and returns the name of its output.
    fn add<const N: usize>(
        &mut self,
        op_type: &str,
        input: Vec<String>,
        attribute: [Attribute; N],
    ) -> String {
        let output = format!("{}_{}", op_type.to_lowercase(), self.node.len());
        self.node.push(Node {
            input,
            output: vec![output.clone()],
            op_type: op_type.into(),
            attribute: attribute.into(),
        });
        output
    }

    fn constant(&mut self, values: &[i64]) -> String {
        let name = format!("constant_{}", self.initializer.len());
        let raw_data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.initializer.push(Tensor {
            dims: vec![values.len() as i64],
            data_type: INT64,
            name: name.clone(),
            raw_data,
        });
        name
    }
}

fn int(name: &str, value: i64) -> Attribute {
    Attribute { name: name.into(), i: Some(value), ints: Vec::new(), kind: 2 }
}

fn list(name: &str, values: &[i64]) -> Attribute {
    Attribute { name: name.into(), i: None, ints: values.into(), kind: 7 }
}

fn matrix(name: &str, columns: usize) -> ValueInfo {
    let dim = vec![
        Dimension { value: None, param: Some("batch".into()) },
        Dimension { value: Some(columns as i64), param: None },
    ];
    ValueInfo {
        name: name.into(),
        kind: Some(Type {
            tensor: Some(TensorType { elem_type: FLOAT, shape: Some(Shape { dim }) }),
        }),
    }
}

/// Declares protobuf messages with the fields of ONNX's schema that we use.
macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = [$($wire:tt)*]),* })*) => {$(
        #[derive(Message)]
        struct $name { $(#[prost($($wire)*)] $field: $type),* }
    )*};
}

messages! {
    File {
        ir_version: i64 = [int64, tag = "1"],
        producer_name: String = [string, tag = "2"],
        graph: Option<Graph> = [message, optional, tag = "7"],
        opset_import: Vec<Opset> = [message, repeated, tag = "8"],
        metadata_props: Vec<Entry> = [message, repeated, tag = "14"]
    }
    Opset { version: i64 = [int64, tag = "2"] }
    Entry { key: String = [string, tag = "1"], value: String = [string, tag = "2"] }
    Graph {
        node: Vec<Node> = [message, repeated, tag = "1"],
        name: String = [string, tag = "2"],
        initializer: Vec<Tensor> = [message, repeated, tag = "5"],
        input: Vec<ValueInfo> = [message, repeated, tag = "11"],
        output: Vec<ValueInfo> = [message, repeated, tag = "12"]
    }
    Node {
        input: Vec<String> = [string, repeated, tag = "1"],
        output: Vec<String> = [string, repeated, tag = "2"],
        op_type: String = [string, tag = "4"],
        attribute: Vec<Attribute> = [message, repeated, tag = "5"]
    }
    Attribute {
        name: String = [string, tag = "1"],
        i: Option<i64> = [int64, optional, tag = "3"],
        ints: Vec<i64> = [int64, repeated, tag = "8"],
        kind: i32 = [int32, tag = "20"]
    }
    Tensor {
        dims: Vec<i64> = [int64, repeated, tag = "1"],
        data_type: i32 = [int32, tag = "2"],
        name: String = [string, tag = "8"],
        raw_data: Vec<u8> = [bytes = "vec", tag = "9"]
    }
    ValueInfo { name: String = [string, tag = "1"], kind: Option<Type> = [message, optional, tag = "2"] }
    Type { tensor: Option<TensorType> = [message, optional, tag = "1"] }
    TensorType { elem_type: i32 = [int32, tag = "1"], shape: Option<Shape> = [message, optional, tag = "2"] }
    Shape { dim: Vec<Dimension> = [message, repeated, tag = "1"] }
    Dimension { value: Option<i64> = [int64, optional, tag = "1"], param: Option<String> = [string, optional, tag = "2"] }
}
