// The means and variances that the norms need. Every variance is taken around its mean, because
// E[x²] - E[x]² cancels in float32.

constexpr float kNormEpsilon = 1e-5f;

struct Moments {
  float mean, variance;
};

inline Moments row_moments(const float* row, int64_t width) {
  const float share = 1.f / width;
  Vec total{}, squares{};
  across(width, [&](auto columns) { total += columns.load(row); });
  const float mean = sum_lanes(total) * share;
  across(width, [&](auto columns) {
    const Vec centred = columns.keep(columns.load(row) - mean);
    squares += centred * centred;
  });
  return {mean, sum_lanes(squares) * share};
}

// The moments of several rows taken as one. each(add) calls add(moments) for every row.
template <typename Each>
Moments pool(Each each) {
  double count = 0, total = 0, spread = 0;
  each([&](Moments row) { count += 1, total += row.mean; });
  const double share = 1 / count, mean = total * share;
  each([&](Moments row) { spread += row.variance + (row.mean - mean) * (row.mean - mean); });
  return {float(mean), float(spread * share)};
}

// Each feature's mean and variance within each graph.
//
// A graph is cut into tiles that fit in cache. Tiles are measured in parallel and then merged, so
// one huge graph uses every thread, and is read from memory once.
class GraphMoments {
 public:
  struct Tile {
    int64_t first_of_graph;
    Rows rows;
  };

  GraphMoments(const Groups& graphs, int64_t width) : width_(width) {
    constexpr int64_t kTileRows = 128, kTaskSize = 1 << 15;
    int64_t work = 0;
    for (int64_t graph = 0; graph < graphs.count(); ++graph) {
      const int64_t first = tiles_.size();
      for (int64_t from = 0; from < graphs[graph].size(); from += kTileRows) {
        if (work <= 0) cuts_.push_back(tiles_.size()), work = kTaskSize;
        tiles_.push_back({first, graphs[graph].part(from, kTileRows)});
        work -= tiles_.back().rows.size() * width;
      }
    }
    cuts_.push_back(tiles_.size());
    values_.resize(2 * width * tiles_.size());
  }

  // Runs visit(number, tile) for every tile.
  template <typename Visit>
  void each_tile(const Call& call, Visit visit) const {
    call.parallel(cuts_.size() - 1, [&](int64_t task) {
      for (int64_t tile = cuts_[task]; tile < cuts_[task + 1]; ++tile) visit(tile, tiles_[tile]);
    });
  }

  void measure(int64_t tile, Matrix<const float> x) {
    across(width_, [&](auto columns) {
      auto load = [&](int64_t row) { return columns.load(x[row]); };
      const Vec centre = Mean::of(tiles_[tile].rows, load);
      columns.store(mean(tile), centre);
      columns.store(gain(tile), sum(tiles_[tile].rows, [&](int64_t row) {
                      return (load(row) - centre) * (load(row) - centre);
                    }));
    });
  }

  // Once every tile is measured, this leaves in each graph's first tile the graph's mean, and
  // weight / √(variance + ε) in place of the sum of squares.
  void merge(const float* weight) {
    std::vector<double> centre(width_), squares(width_);
    for (size_t first = 0, tile = 0; first < tiles_.size(); first = tile) {
      std::fill(centre.begin(), centre.end(), 0);
      std::fill(squares.begin(), squares.end(), 0);
      double count = 0;
      for (; tile < tiles_.size() && size_t(tiles_[tile].first_of_graph) == first; ++tile) {
        const double added = tiles_[tile].rows.size(), share = added / (count + added);
        for (int64_t j = 0; j < width_; ++j) {
          const double gap = mean(tile)[j] - centre[j];
          centre[j] += gap * share;
          squares[j] += gain(tile)[j] + gap * gap * count * share;
        }
        count += added;
      }
      for (int64_t j = 0; j < width_; ++j) {
        mean(first)[j] = centre[j];
        gain(first)[j] = weight[j] / __builtin_sqrtf(float(squares[j] / count) + kNormEpsilon);
      }
    }
  }

  float* mean(int64_t tile) { return values_.data() + 2 * tile * width_; }
  float* gain(int64_t tile) { return mean(tile) + width_; }

 private:
  int64_t width_;
  std::vector<Tile> tiles_;
  std::vector<int64_t> cuts_;
  std::vector<float> values_;
};
