//! The processes of one run.

/// Moves bytes and numbers between ranks. One thread at a time may use it.
pub trait Ranks: Send {
    /// This process's place, from 0.
    fn rank(&self) -> usize;

    /// Its place among those on its machine.
    fn local_rank(&self) -> usize;

    /// How many there are.
    fn world_size(&self) -> usize;

    /// May wait until the other receives.
    fn send(&self, to: usize, bytes: &[u8]);

    /// A message, if one has begun to arrive.
    fn receive(&self, from: usize) -> Option<Vec<u8>>;

    /// All call it, and rank 0 gets the sum.
    fn reduce(&self, values: &mut [f32]);

    /// All call it, and get the values of rank 0.
    fn broadcast(&self, values: &mut [f32]);
}
