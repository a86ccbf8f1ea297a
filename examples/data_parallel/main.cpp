// Data-parallel training over MPI: each rank has a device and a share of every batch.
//
//   mpirun -n 2 data-parallel trained.safetensors
#include "curve.clk.h"

#include <mpi.h>

#include <filesystem>
#include <iostream>
#include <random>

namespace {

constexpr int whole_batch = 256;
constexpr int steps = 300;

/// The ranks on one machine take its devices of the best kind in turn.
clinker::Device device_of_rank() {
  MPI_Comm machine = MPI_COMM_NULL;
  int local_rank = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &local_rank);
  MPI_Comm_free(&machine);
  const std::vector<clinker::DeviceInfo> devices = clinker::Device::list();
  int alike = 0;
  for (const clinker::DeviceInfo &info : devices)
    alike += info.kind == devices[0].kind;
  return alike > 1 ? clinker::Device(std::to_string(local_rank % alike)) : clinker::Device();
}

void sum_over_ranks(clinker::Tensor<float> &tensor) {
  const clinker::Mapping<float> elements = tensor.map();
  MPI_Allreduce(MPI_IN_PLACE, elements.data(), static_cast<int>(elements.size()), MPI_FLOAT,
                MPI_SUM, MPI_COMM_WORLD);
}

/// Every rank draws the whole batch, and keeps its own share.
std::vector<float> next_share(std::mt19937 &generator, int rank, int ranks) {
  std::vector<float> share;
  for (int i = 0; i < whole_batch; ++i)
    if (const float x = std::uniform_real_distribution<float>(-1, 1)(generator); i % ranks == rank)
      share.push_back(x);
  return share;
}

void train(const std::string &output) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rank == 0 && std::filesystem::exists(output))
    throw std::runtime_error(output + " exists; name a new file to write");

  const clinker::Device device = device_of_rank();
  clinker::models::curve::Model model(device);
  std::mt19937 generator;
  clinker::Tensor<float> loss;
  clinker::Tensor<float> gradient;
  for (int step = 0; step < steps; ++step) {
    const std::vector<float> x = next_share(generator, rank, ranks);
    model.gradient(device.upload(x, {std::ssize(x)}), whole_batch, loss, gradient);
    sum_over_ranks(gradient);
    model.update(gradient);
  }
  sum_over_ranks(loss);
  if (rank == 0) {
    model.save(output);
    std::cout << "ranks " << ranks << ", loss " << loss.download()[0] << '\n';
  }
}

} // namespace

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  try {
    if (argc != 2)
      throw std::runtime_error("usage: mpirun -n RANKS data-parallel OUTPUT.safetensors");
    train(argv[1]);
  } catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return 0;
}
