# A tree ensemble as its model gives it, checked and brought to a normal form in which equal subtrees are one.

cdef enum:  # ONNX's modes, and then one of our own
    BRANCH_LEQ
    BRANCH_LT
    BRANCH_GTE
    BRANCH_GT
    BRANCH_EQ
    BRANCH_NEQ
    BRANCH_MEMBER
    TREE_LEAF

cdef enum:
    # A test is the triple (feature << 8 | flags, operand, next if true << 32 | next if false).
    TESTS_ORDER = 1  # whether the key is above the operand
    TESTS_EQUALITY = 2
    TESTS_MEMBERS = 4  # the operand is where they start in the list of all members
    TRUE_FOR_NAN = 8

    UNSEEN = 0  # what a node has before its test's number, which is kept plus FIRST_TEST
    ON_THE_PATH = 1
    FIRST_TEST = 2

    ID_BITS = 4  # ids are mostly dense, so they are looked up in runs, which keeps the hash table in cache


cdef enum:  # the columns of the table of nodes
    NODE_TREE
    NODE_ID
    NODE_MODE
    NODE_FEATURE
    NODE_MISSING
    TRUE_TREE
    TRUE_ID
    FALSE_TREE
    FALSE_ID
    NODE_COLUMNS


cdef union DoubleBits:
    double value
    uint64_t bits


cdef inline uint64_t order_key(double x, uint64_t for_nan) noexcept nogil:
    """An integer that is ordered as x is, above 0 and below ORTLET_TREE_TOP_KEY."""
    cdef DoubleBits number
    number.value = x + 0.0  # -0 becomes 0
    return for_nan if x != x else number.bits ^ (<uint64_t>(<int64_t>number.bits >> 63) | <uint64_t>1 << 63)


def tree_modes(names):
    """Each node's mode, from its name. A run of equal names is mostly one object, which is looked up once."""
    cdef tuple known = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", None, "LEAF")
    cdef tuple listed = tuple(names)
    cdef Tensor modes = dense_tensor(INT64, (len(listed),), None)
    cdef Py_ssize_t i, mode = 0
    modes.storage.allocate(lasting=True)
    last = known[0]
    for i in range(modes.size):
        if listed[i] is not last:
            last = listed[i]
            if last not in known:
                raise InvalidGraph(f"{last!r} is not the mode of a node")
            mode = known.index(last)
        (<int64_t *>modes.storage.data)[i] = mode
    return modes


cdef const void *table_column(Tensor column, int code, Py_ssize_t length) except NULL:
    if column is None or not is_dense(column, code, 1) or column.size != length:
        raise InvalidGraph(f"the lists that describe the trees do not match: {column} is among lists of {length}")
    return column.data()


@cython.final
cdef class TreeGraph:
    """Holds pointers into the tensors that it reads, so it must not outlive them."""

    cdef Numbering runs  # (tree, id >> ID_BITS, 0)
    cdef Storage positions  # of the nodes, plus one, by run and by the rest of the id
    cdef Storage test_storage
    cdef Triple *tests  # first a leaf, (0, 0, 0), for each list of weights
    cdef Storage first_above  # by test: the first that leads to it when false, if not 0
    cdef Numbering later  # tests that are not the first above their false child
    cdef Storage later_numbers
    cdef Numbering weights  # lists, as (target, weight, the number of the rest); number 0 is the empty one
    cdef Storage states, path, parents
    cdef Storage operands  # by node: where its members start, or its list of weights
    cdef const int64_t *columns[NODE_COLUMNS]
    cdef const double *values
    cdef const double *members
    cdef Py_ssize_t count, test_count, member_count, features

    cdef int read_nodes(self, list columns, Tensor values, Tensor members) except -1:
        cdef Py_ssize_t i, member = 0, count = values.size
        for i in range(NODE_COLUMNS):
            self.columns[i] = <const int64_t *>table_column(columns[i], INT64, count)
        self.values = <const double *>table_column(values, DOUBLE, count)
        self.members, self.member_count = <const double *>table_column(members, DOUBLE, members.size), members.size
        self.count = count
        self.states, self.path, self.operands = [zeroed_words(count) for i in range(3)]
        self.index_nodes()
        for i in range(count):
            if self.columns[NODE_MODE][i] == BRANCH_MEMBER:
                if member >= self.member_count:
                    raise InvalidGraph(f"{self.describe(i)} has no set of members")
                words(self.operands)[i] = member
                member = self.end_of_members(member) + 1
        return 0

    cdef int index_nodes(self) except -1:
        cdef Py_ssize_t i
        cdef const int64_t *trees = self.columns[NODE_TREE]
        cdef const int64_t *ids = self.columns[NODE_ID]
        cdef uint32_t *position
        self.runs = new_numbering(self.count >> ID_BITS)
        for i in range(self.count):
            if i == 0 or trees[i] != trees[i - 1] or (ids[i] ^ ids[i - 1]) >> ID_BITS:
                self.runs.number(trees[i], ids[i] >> ID_BITS, 0)
        self.positions = zeroed_words(checked_multiply(self.runs.count, 1 << ID_BITS))
        for i in range(self.count):
            position = self.position_of(trees[i], ids[i])
            if position[0]:
                raise InvalidGraph(f"{self.describe(i)} is given twice")
            position[0] = i + 1
        return 0

    cdef uint32_t *position_of(self, int64_t tree, int64_t id) noexcept:
        cdef Py_ssize_t run = self.runs.find(tree, id >> ID_BITS, 0)
        return NULL if run < 0 else words(self.positions) + (run << ID_BITS) + (id & (1 << ID_BITS) - 1)

    cdef Py_ssize_t end_of_members(self, Py_ssize_t member) noexcept:
        while member < self.member_count and self.members[member] == self.members[member]:
            member += 1
        return member

    cdef int read_weights(self, list columns, Tensor values, Py_ssize_t targets) except -1:
        cdef Py_ssize_t i, node, count = values.size
        cdef const int64_t *trees = <const int64_t *>table_column(columns[0], INT64, count)
        cdef const int64_t *ids = <const int64_t *>table_column(columns[1], INT64, count)
        cdef const int64_t *target_ids = <const int64_t *>table_column(columns[2], INT64, count)
        cdef const uint64_t *bits = <const uint64_t *>table_column(values, DOUBLE, count)
        self.weights = new_numbering()
        self.weights.number(targets, 0, 0)
        for i in range(count):
            node = self.find(trees[i], ids[i])
            if not 0 <= target_ids[i] < targets:
                raise InvalidGraph(f"{self.describe(node)} has a weight for target {target_ids[i]} of {targets}")
            if self.columns[NODE_MODE][node] == TREE_LEAF:
                words(self.operands)[node] = self.weights.number(target_ids[i], bits[i], words(self.operands)[node])
        return 0

    cdef int begin_tests(self) except -1:
        cdef Py_ssize_t i, most = self.weights.count + self.count
        if most > MOST_TRIPLES:
            raise Unsupported(f"{self.count} nodes are too many")
        self.test_storage = allocated_storage(checked_multiply(most, sizeof(Triple)), lasting=True)
        self.tests, self.test_count, self.later = <Triple *>self.test_storage.data, self.weights.count, new_numbering()
        memset(self.tests, 0, self.test_count * sizeof(Triple))
        self.parents, self.first_above, self.later_numbers = [zeroed_words(most) for i in range(3)]
        return 0

    cdef str describe(self, Py_ssize_t node):
        return f"node {self.columns[NODE_ID][node]} of tree {self.columns[NODE_TREE][node]}"

    cdef Py_ssize_t find(self, int64_t tree, int64_t id) except -1:
        cdef const uint32_t *position = self.position_of(tree, id)
        if position == NULL or position[0] == 0:
            raise InvalidGraph(f"tree {tree} refers to node {id}, which it does not have")
        return position[0] - 1

    cdef list first_nodes(self):
        """Of each tree."""
        cdef dict firsts = {}
        cdef const int64_t *trees = self.columns[NODE_TREE]
        cdef Py_ssize_t i
        for i in range(self.count):
            if i == 0 or trees[i] != trees[i - 1]:
                firsts.setdefault(trees[i], i)
        return list(firsts.values())

    cdef Py_ssize_t add_tree(self, Py_ssize_t root) except -1:
        """Numbers the tests below a root, children first, and returns the root's."""
        cdef uint32_t *states = words(self.states)
        cdef uint32_t *path = words(self.path)
        cdef Py_ssize_t node, child, yes = 0, no = 0, depth = 0
        if not 0 <= root < self.count:
            raise InvalidGraph(f"the root {root} is not a node")
        path[0] = root
        while states[root] < FIRST_TEST:
            node = path[depth]
            states[node] = ON_THE_PATH
            if self.columns[NODE_MODE][node] == TREE_LEAF:
                states[node] = FIRST_TEST + words(self.operands)[node]
                depth -= 1
                continue
            yes = self.child(node, self.columns[TRUE_TREE][node], self.columns[TRUE_ID][node])
            no = self.child(node, self.columns[FALSE_TREE][node], self.columns[FALSE_ID][node])
            child = yes if states[yes] < FIRST_TEST else no
            if states[child] == ON_THE_PATH:
                raise InvalidGraph(f"{self.describe(child)} lies on a cycle")
            if states[child] == UNSEEN:
                depth += 1
                path[depth] = child
            else:
                states[node] = FIRST_TEST + self.add_test(node, states[yes] - FIRST_TEST, states[no] - FIRST_TEST)
                depth -= 1
        words(self.parents)[states[root] - FIRST_TEST] += 1
        return states[root] - FIRST_TEST

    cdef inline Py_ssize_t child(self, Py_ssize_t node, int64_t tree, int64_t id) except -1:
        """Ids mostly count up, which saves looking for them."""
        cdef int64_t guess = node + id - self.columns[NODE_ID][node]
        if (0 <= guess < self.count and self.columns[NODE_ID][guess] == id
                and self.columns[NODE_TREE][guess] == tree):
            return guess
        return self.find(tree, id)

    cdef Py_ssize_t add_test(self, Py_ssize_t node, uint64_t yes, uint64_t no) except -1:
        cdef int64_t mode = self.columns[NODE_MODE][node], feature = self.columns[NODE_FEATURE][node]
        cdef uint64_t kind = TESTS_EQUALITY, operand = order_key(self.values[node], 0)
        cdef bint nan_is_true = self.columns[NODE_MISSING][node] != 0 or mode == BRANCH_NEQ
        cdef bint negated = mode == BRANCH_NEQ
        if not 0 <= mode <= BRANCH_MEMBER or not 0 <= feature < MOST_TRIPLES:
            raise InvalidGraph(f"{self.describe(node)} cannot test feature {feature} in mode {mode}")
        self.features = max(self.features, feature + 1)
        if mode == BRANCH_MEMBER:
            kind, operand = TESTS_MEMBERS, words(self.operands)[node]
        elif mode < BRANCH_EQ and operand != 0:  # a comparison with NaN stays an equality that nothing meets
            kind, negated = TESTS_ORDER, mode < BRANCH_GTE
            operand -= mode == BRANCH_LT or mode == BRANCH_GTE
        if negated:
            yes, no, nan_is_true = no, yes, not nan_is_true
        return self.number(Triple(feature << 8 | kind | TRUE_FOR_NAN * nan_is_true, operand, yes << 32 | no))

    cdef Py_ssize_t number(self, Triple test) except -1:
        """Most tests are alone above their false child, and are found there without a miss in a large hash table."""
        cdef uint32_t *number = &words(self.first_above)[<uint32_t>test.c]
        cdef const Triple *first = &self.tests[number[0]]
        if number[0] and (first.a != test.a or first.b != test.b or first.c != test.c):
            number = &words(self.later_numbers)[self.later.number(test.a, test.b, test.c)]
        if number[0] == 0:
            number[0], self.tests[self.test_count] = self.test_count, test
            self.test_count += 1
            words(self.parents)[test.c >> 32] += 1
            words(self.parents)[<uint32_t>test.c] += 1
        return number[0]

    cdef const Triple *rest_of_epilogue(self, const Triple *test) noexcept:
        """The next test if it only adds members to this one's set. One that others lead to starts its own chain."""
        cdef const Triple *following = &self.tests[<uint32_t>test.c]
        if (following.a & (TESTS_EQUALITY | TESTS_MEMBERS) and following.a >> 8 == test.a >> 8
                and following.c >> 32 == test.c >> 32 and words(self.parents)[<uint32_t>test.c] == 1):
            return following
        return NULL
