//! Models as ONNX graphs.
//!
//! burn-onnx's exporter is experimental, adds a backend to the build, and works by tracing, so it
//! would record our convolutions as matrix products. Written from the program, a graph has `Conv`.

use prost::Message;

use crate::network::{self, Model, NORM_EPSILON, Op, Program};

const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;
const FLOAT: i32 = 1;
const INT64: i32 = 7;

impl Model {
    /// An ONNX graph from `input`, `[batch, inputs]` of 0 and 1, to `output`, `[batch, outputs]`.
    pub fn to_onnx(&self) -> crate::Result<Vec<u8>> {
        let (blueprint, arch) = (&self.blueprint, self.architecture());
        if !arch.has_kernels() {
            return Err(crate::error::failure!(
                "{arch} cannot be exported as ONNX: only the families that have minolab's kernels can be, and {} has none. Its model file holds the weights as safetensors",
                arch.family_name()
            ));
        }
        let mut graph = Graph {
            name: blueprint.to_string(),
            input: vec![matrix("input", blueprint.inputs())],
            output: vec![matrix("output", blueprint.outputs())],
            ..Graph::default()
        };
        let program = blueprint.program();
        let mut values: Vec<String> = Vec::new();
        for (op, shape) in program.ops.iter().zip(&program.shapes) {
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
                Op::Planes => graph.planes(&program, *shape),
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
                    let reads = program.layers[layer].reads;
                    let pads = [reads.rows as i64 / 2, reads.columns as i64 / 2].repeat(2);
                    graph.add("Conv", operands, [list("pads", &pads)])
                }
                Op::Norm { from, layer } => {
                    let operands = with(&mut graph, &values[from], layer);
                    graph.norm(&operands, shape.cells() > 1)
                }
                Op::Mean(from) => {
                    let whole = shape.columns == 1;
                    let axes = list("axes", if whole { &[2, 3] } else { &[2] });
                    let keep = int("keepdims", (!whole).into());
                    graph.add("ReduceMean", vec![values[from].clone()], [axes, keep])
                }
                Op::Flatten(from) => graph.add("Flatten", vec![values[from].clone()], []),
                Op::Add(grid, pooled) if *shape != program.shapes[pooled] => {
                    let cell = graph.as_cell(&values[pooled], 2);
                    graph.add("Add", vec![values[grid].clone(), cell], [])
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
        let file = File {
            ir_version: IR_VERSION,
            producer_name: "minolab".into(),
            graph: Some(graph),
            opset_import: vec![Opset { version: OPSET }],
            metadata_props,
        };
        Ok(file.encode_to_vec())
    }
}

impl Graph {
    /// [`Op::Planes`], as `[batch, channels, rows, columns]`.
    fn planes(&mut self, program: &Program, shape: network::Shape) -> String {
        let mut sources = "input".to_owned();
        for value in [0.0, 1.0] {
            let operands = vec![sources, self.constant(&[0, 0, 0, 1]), self.scalar(value)];
            sources = self.add("Pad", operands, []);
        }
        let table: Vec<_> = program.plane_sources().map(|source| source as i64).collect();
        let by_channel =
            (0..shape.channels).flat_map(|first| table[first..].iter().step_by(shape.channels));
        let picks = self.constant(&by_channel.copied().collect::<Vec<_>>());
        let flat = self.add("Gather", vec![sources, picks], [int("axis", 1)]);
        let grid =
            self.constant(&[-1, shape.channels as i64, shape.rows as i64, shape.columns as i64]);
        self.add("Reshape", vec![flat, grid], [])
    }

    /// [`Op::Norm`] of a value, a gain and a bias. ONNX's own norm cannot take a grid's channels.
    fn norm(&mut self, operands: &[String], is_grid: bool) -> String {
        let [gain, bias] = [&operands[1], &operands[2]]
            .map(|name| if is_grid { self.as_cell(name, 1) } else { name.clone() });
        let mean = self.add("ReduceMean", vec![operands[0].clone()], [list("axes", &[1])]);
        let centred = self.add("Sub", vec![operands[0].clone(), mean], []);
        let squares = self.add("Mul", vec![centred.clone(); 2], []);
        let variance = self.add("ReduceMean", vec![squares], [list("axes", &[1])]);
        let epsilon = self.scalar(NORM_EPSILON);
        let variance = self.add("Add", vec![variance, epsilon], []);
        let deviation = self.add("Sqrt", vec![variance], []);
        let steps = [("Div", deviation), ("Mul", gain), ("Add", bias)];
        steps.into_iter().fold(centred, |value, (op, other)| self.add(op, vec![value, other], []))
    }

    /// A tensor of `rank` axes that ends in channels, with one row and one column after them.
    fn as_cell(&mut self, name: &str, rank: i64) -> String {
        let axes = self.constant(&[rank, rank + 1]);
        self.add("Unsqueeze", vec![name.into(), axes], [])
    }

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
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.keep(vec![values.len() as i64], INT64, bytes)
    }

    fn scalar(&mut self, value: f32) -> String {
        self.keep(Vec::new(), FLOAT, value.to_le_bytes().into())
    }

    fn keep(&mut self, dims: Vec<i64>, data_type: i32, raw_data: Vec<u8>) -> String {
        let name = format!("constant_{}", self.initializer.len());
        self.initializer.push(Tensor { dims, data_type, name: name.clone(), raw_data });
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
    let tensor = Some(TensorType { elem_type: FLOAT, shape: Some(Shape { dim }) });
    ValueInfo { name: name.into(), kind: Some(Type { tensor }) }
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
