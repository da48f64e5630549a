//! Ensembles of trees for times to events.

mod boosting;
mod forest;
mod grower;

pub use boosting::boosted_cox;
pub use forest::Forest;

use crate::Matrix;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Settings {
    pub trees: usize,
    /// The fewest rows in a leaf.
    pub leaf_size: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Node {
    feature: u32,
    /// The place of the child for values up to the threshold, with the other after it; 0 in a leaf.
    child: u32,
    /// The threshold, or a leaf's output.
    value: f64,
}

/// A row's output is the sum over the trees.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trees {
    nodes: Vec<Node>,
    roots: Vec<u32>,
}

impl Trees {
    /// Visits each row with the place of its leaf, tree after tree.
    fn each_leaf(&self, features: &Matrix, mut visit: impl FnMut(usize, usize)) {
        for &root in &self.roots {
            for row in 0..features.rows() {
                let mut place = root as usize;
                while let Node { feature, child: child @ 1.., value } = self.nodes[place] {
                    place = child as usize + usize::from(features.at(row, feature as usize) > value);
                }
                visit(row, place);
            }
        }
    }

    pub fn predict(&self, features: &Matrix) -> Vec<f64> {
        let mut sums = vec![0.0; features.rows()];
        self.each_leaf(features, |row, leaf| sums[row] += self.nodes[leaf].value);
        sums
    }

    /// Each node's feature, first child and value. A root is a node that is nobody's child.
    pub fn to_numbers(&self) -> Vec<f64> {
        self.nodes.iter().flat_map(|node| [node.feature.into(), node.child.into(), node.value]).collect()
    }

    /// `None` unless every path ends in a leaf and reads only the first `width` features.
    pub fn from_numbers(numbers: &[f64], width: usize) -> Option<Self> {
        let (triples, []) = numbers.as_chunks() else { return None };
        let node = |&[feature, child, value]: &[f64; 3]| Node { feature: feature as u32, child: child as u32, value };
        let (nodes, mut is_root) = (Vec::from_iter(triples.iter().map(node)), vec![true; triples.len()]);
        for (place, node) in nodes.iter().enumerate().filter(|(_, node)| node.child > 0) {
            let child = Some(node.child as usize).filter(|child| *child > place && (node.feature as usize) < width)?;
            is_root.get_mut(child..child + 2)?.fill(false);
        }
        Some(Self { roots: (0..).zip(is_root).filter(|(_, is_root)| *is_root).map(|(at, _)| at).collect(), nodes })
    }
}
