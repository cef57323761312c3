# Tree ensembles. A row's features become integer keys once, and then each node is one comparison or one bit.

cdef extern from "ukernels/trees.h" nogil:
    enum: ORTLET_TREE_LANES
    const uint64_t ORTLET_TREE_TOP_KEY
    struct ortlet_tree_node:
        uint64_t limit
        int32_t column
        uint32_t next
    void ortlet_walk_trees(const ortlet_tree_node *nodes, uint32_t first, const uint64_t *keys, const uint32_t *sets,
                           uint32_t *leaves)

cdef enum:
    PAGE_MEMBERS = 1024  # distinct members that the sets of one page may have, which bounds the bits that a set takes
    TREE_BLOCK_KEYS = 4096  # the keys of as many rows as stay cached while the trees pass by
    MOST_TREE_UNITS = 64


cdef enum Aggregate:  # in ONNX's order
    AVERAGE_OF_TREES
    SUM_OF_TREES
    MIN_OF_TREES
    MAX_OF_TREES


@cython.final
@cython.no_gc
cdef class SetPage:
    """Sets of one feature's values, as a row of bits for each value. A row of input needs only one of those."""

    cdef Py_ssize_t number, members, sets


@cython.final
cdef class Forest:
    """Trees, ready to loop.

    `nodes` has a row for each node: its tree and id, its mode (7 for a leaf), its feature, whether NaN counts as true,
    and the tree and id of its true and of its false child. `members` holds the sets of the BRANCH_MEMBER nodes, each
    ended by NaN. `leaves` has a tree, an id and a target for each weight. `roots` are positions among the nodes; by
    default, the first node of each tree.
    """

    cdef readonly Py_ssize_t trees, targets, features, tests
    cdef Storage nodes, sets, member_rows
    cdef Numbering weights
    cdef Numbering orders  # the columns from 0 up: (feature, the key of NaN, 0)
    cdef Numbering pages  # the columns from -1 down: (feature, number, 0)
    cdef Numbering members  # (page, key, 0)

    # While it is being made
    cdef list page_list
    cdef dict open_pages  # by feature
    cdef Storage memberships  # pairs of a member and a set of its page
    cdef Py_ssize_t membership_count

    def __cinit__(self, list nodes not None, Tensor values not None, Tensor members not None, list leaves not None,
                  Tensor weights not None, Py_ssize_t targets, roots=None):
        cdef TreeGraph graph = TreeGraph.__new__(TreeGraph)
        if len(nodes) != NODE_COLUMNS or len(leaves) != 3 or not 0 < targets < MOST_TRIPLES:
            raise InvalidGraph(f"trees cannot have {targets} targets, or lack some of their lists")
        graph.read_nodes(nodes, values, members)
        graph.read_weights(leaves, weights, targets)
        graph.begin_tests()
        cdef list tests = [graph.add_tree(root) for root in (graph.first_nodes() if roots is None else roots)]
        self.trees, self.targets, self.features = len(tests), targets, max(graph.features, 1)
        self.weights = graph.weights

        cdef Py_ssize_t most_members = 2 * graph.test_count + members.size
        self.orders, self.pages, self.members = new_numbering(), new_numbering(), new_numbering()
        self.orders.number(0, 0, 0)  # the column that leaves look at
        self.page_list, self.open_pages = [], {}
        self.memberships = allocated_storage(checked_multiply(most_members, 8), lasting=True)
        self.lay_out(graph, tests)
        self.fill_sets()
        self.page_list = self.open_pages = self.memberships = None

    cdef int lay_out(self, TreeGraph graph, list roots) except -1:
        """The roots come first. Until a node is made, its `next` is the number of its test."""
        cdef Py_ssize_t root, i, count = round_up(self.trees, ORTLET_TREE_LANES)
        cdef Storage made = zeroed_words(graph.test_count)  # by test: where its node is, plus one
        self.nodes = allocated_storage(checked_multiply(count + 2 * graph.test_count, sizeof(ortlet_tree_node)))
        cdef ortlet_tree_node *nodes = <ortlet_tree_node *>self.nodes.data
        for root in range(self.trees, count):
            nodes[root] = ortlet_tree_node(ORTLET_TREE_TOP_KEY, 0, root)
        for root in range(self.trees):
            nodes[root].next, i = roots[root], count
            count = self.make_node(graph, root, count, words(made))
            while i < count:
                count = self.make_node(graph, i, count, words(made))
                i += 1
        cdef Storage fitted = allocated_storage(count * sizeof(ortlet_tree_node))  # joining chains may leave few
        memcpy(fitted.data, nodes, fitted.nbytes)
        self.nodes = fitted
        return 0

    cdef Py_ssize_t make_node(self, TreeGraph graph, Py_ssize_t position, Py_ssize_t count, uint32_t *made) except -1:
        """Its children go after the `count` nodes that there are. Returns the new count."""
        cdef ortlet_tree_node *nodes = <ortlet_tree_node *>self.nodes.data
        cdef ortlet_tree_node *node = &nodes[position]
        cdef const Triple *test = &graph.tests[node.next]
        if test.a == 0:
            node[0] = ortlet_tree_node(ORTLET_TREE_TOP_KEY + node.next, 0, position)
            return count
        if made[node.next]:
            node[0] = nodes[made[node.next] - 1]
            return count
        made[node.next] = position + 1
        if test.a & TESTS_ORDER:
            node.limit = test.b
            node.column = self.orders.number(test.a >> 8, ORTLET_TREE_TOP_KEY if test.a & TRUE_FOR_NAN else 0, 0)
        else:
            test = self.make_set(graph, test, node)
        node.next, nodes[count].next, nodes[count + 1].next = count, <uint32_t>test.c, test.c >> 32
        self.tests += 1
        return count + 2

    cdef const Triple *make_set(self, TreeGraph graph, const Triple *first, ortlet_tree_node *node) except NULL:
        """Makes one node of a chain of equalities, and returns the last of them."""
        cdef const Triple *test = first
        cdef const Triple *last = first
        cdef Py_ssize_t i, size = 1
        cdef bint has_nan = False
        while test != NULL:
            size += graph.end_of_members(test.b) - <Py_ssize_t>test.b if test.a & TESTS_MEMBERS else 1
            has_nan |= (test.a & TRUE_FOR_NAN) != 0
            last, test = test, graph.rest_of_epilogue(test)
        cdef SetPage page = self.page_with_room(first.a >> 8, size)
        if has_nan:
            self.add_member(page, ORTLET_TREE_TOP_KEY)
        test = first
        while test != NULL:
            if test.a & TESTS_MEMBERS:
                for i in range(<Py_ssize_t>test.b, graph.end_of_members(test.b)):
                    self.add_member(page, order_key(graph.members[i], 0))
            else:
                self.add_member(page, test.b)
            test = graph.rest_of_epilogue(test)
        node.limit, node.column = ORTLET_TREE_TOP_KEY + page.sets, -1 - page.number
        page.sets += 1
        return last

    cdef SetPage page_with_room(self, uint64_t feature, Py_ssize_t size):
        cdef SetPage page = self.open_pages.get(feature)
        if page is None or page.members + size > PAGE_MEMBERS:
            page = self.open_pages[feature] = SetPage.__new__(SetPage)
            page.number = self.pages.number(feature, self.pages.count, 0)
            self.page_list.append(page)
        return page

    cdef int add_member(self, SetPage page, uint64_t key) except -1:
        cdef Py_ssize_t count = self.members.count
        cdef uint32_t *pair = words(self.memberships) + 2 * self.membership_count
        pair[0], pair[1] = self.members.number(page.number, key, 0), page.sets
        page.members += self.members.count - count
        self.membership_count += 1
        return 0

    cdef int fill_sets(self) except -1:
        """The first row of bits is clear, and serves every value that is in no set."""
        cdef Py_ssize_t i, bits = self.tests
        cdef const uint32_t *pairs = words(self.memberships)
        cdef uint32_t bit
        if not self.page_list:
            return 0
        self.member_rows = zeroed_words(self.members.count)
        for i in range(self.members.count):
            words(self.member_rows)[i] = bits
            bits = checked_add(bits, (<SetPage>self.page_list[self.members.triples[i].a]).sets)
        if <uint64_t>bits >> 32:
            raise Unsupported(f"the trees' sets take {bits} bits, which is too many")
        self.sets = zeroed_words(bits // 32 + 1)
        for i in range(self.membership_count):
            bit = words(self.member_rows)[pairs[2 * i]] + pairs[2 * i + 1]
            words(self.sets)[bit // 32] |= 1u << bit % 32
        return 0

    cdef void find_keys(self, const char *row, int code, uint64_t *keys) noexcept nogil:
        cdef Py_ssize_t i, member
        cdef const Triple *column
        for i in range(self.orders.count):
            column = &self.orders.triples[i]
            keys[i] = order_key(feature_of(row, code, column.a), column.b)
        for i in range(self.pages.count):
            column = &self.pages.triples[i]
            member = self.members.find(i, order_key(feature_of(row, code, column.a), ORTLET_TREE_TOP_KEY), 0)
            keys[-1 - i] = words(self.member_rows)[member] if member >= 0 else 0

    cdef inline void score(self, Py_ssize_t first, const uint64_t *keys, Aggregate aggregate,
                           double *scores) noexcept nogil:
        """Takes in ORTLET_TREE_LANES trees. A minimum or a maximum starts as NaN."""
        cdef uint32_t leaves[ORTLET_TREE_LANES]
        cdef const Triple *lists = self.weights.triples
        cdef DoubleBits weight
        cdef double *score
        cdef uint64_t entry
        cdef int lane
        ortlet_walk_trees(<ortlet_tree_node *>self.nodes.data, first, keys,
                          NULL if self.sets is None else words(self.sets), leaves)
        for lane in range(ORTLET_TREE_LANES):
            entry = leaves[lane]
            while entry:
                score, weight.bits, entry = &scores[lists[entry].a], lists[entry].b, lists[entry].c
                if aggregate <= SUM_OF_TREES:
                    score[0] += weight.value
                elif not (score[0] <= weight.value if aggregate == MIN_OF_TREES else score[0] >= weight.value):
                    score[0] = weight.value


cdef inline double feature_of(const char *row, int code, Py_ssize_t feature) noexcept nogil:
    return (<const float *>row)[feature] if code == FLOAT else (<const double *>row)[feature]


@cython.final
cdef class TreeStep(Step):
    """y[row, target] = the aggregate, as ONNX numbers them, of the weights of the leaves that x[row] reaches, or 0."""

    cdef Forest forest
    cdef Tensor x
    cdef Aggregate aggregate
    cdef Py_ssize_t block_rows, key_count

    def __init__(self, Forest forest not None, int aggregate, Tensor x not None, Tensor y not None):
        self.connect([x], [y])
        require((is_dense(x, FLOAT, 2) or is_dense(x, DOUBLE, 2)) and y.code == DOUBLE and y.is_whole()
                and y.shape == (x.extents[0], forest.targets) and 0 <= aggregate <= MAX_OF_TREES, self, "dense rows")
        if x.extents[1] < forest.features:
            raise InvalidArgument(f"the trees read {forest.features} features, but a row has {x.extents[1]}")
        self.forest, self.aggregate, self.x = forest, <Aggregate>aggregate, x
        self.key_count = forest.pages.count + forest.orders.count
        self.units = min(divide_up(x.extents[0], 16), MOST_TREE_UNITS)
        self.block_rows = max(min(TREE_BLOCK_KEYS // self.key_count, x.extents[0]), 1)
        self.scratch = dense_tensor(UINT64, (self.units, self.block_rows, self.key_count), None)
        self.cost = <double>x.extents[0] * (forest.trees * 32.0 + self.key_count * 4.0) * kernels.lanes
        self.allow_epilogue()

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef uint64_t *keys = <uint64_t *>(address(self.scratch, call) + start * self.scratch.byte_strides[0])
        cdef Py_ssize_t row = <int64_t>self.x.extents[0] * start // self.units
        cdef Py_ssize_t rows, end = <int64_t>self.x.extents[0] * stop // self.units
        while row < end:
            rows = min(self.block_rows, end - row)
            self.score_block(call, keys + self.forest.pages.count, row, rows)
            self.finish(call, frame, row * self.forest.targets, rows * self.forest.targets)
            row += rows

    cdef void score_block(self, Call *call, uint64_t *keys, Py_ssize_t first_row, Py_ssize_t rows) noexcept nogil:
        cdef Py_ssize_t i, group, targets = self.forest.targets
        cdef double *y = <double *>address(self.output, call) + first_row * targets
        for i in range(rows):
            self.forest.find_keys(address(self.x, call) + (first_row + i) * self.x.byte_strides[0], self.x.code,
                                  keys + i * self.key_count)
        memset(y, 0 if self.aggregate <= SUM_OF_TREES else 0xFF, rows * targets * 8)  # zeros or NaNs
        for group in range(divide_up(self.forest.trees, ORTLET_TREE_LANES)):
            for i in range(rows):
                self.forest.score(group * ORTLET_TREE_LANES, keys + i * self.key_count, self.aggregate, y + i * targets)
        if self.aggregate != SUM_OF_TREES:
            for i in range(rows * targets):
                if self.aggregate == AVERAGE_OF_TREES:
                    y[i] /= max(self.forest.trees, 1)
                elif y[i] != y[i]:
                    y[i] = 0
