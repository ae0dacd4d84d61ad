//! The processes of one run.

/// Moves bytes and numbers between ranks. One thread at a time may use it.
pub trait Ranks: Send {
    /// This process's rank, from 0.
    fn rank(&self) -> usize;

    /// Its index among the ranks on its machine.
    fn local_rank(&self) -> usize;

    /// How many there are.
    fn world_size(&self) -> usize;

    /// May wait until the other receives.
    fn send(&self, to: usize, bytes: &[u8]);

    /// A message, if one has begun to arrive.
    fn receive(&self, from: usize) -> Option<Vec<u8>>;

    /// A collective: rank 0 receives the sum over all ranks.
    fn reduce(&self, values: &mut [f32]);

    /// A collective: all ranks receive rank 0's values.
    fn broadcast(&self, values: &mut [f32]);
}
