"""Mixed models from their definitions, in dense algebra, at the estimates of a fit."""

import itertools

import numpy as np
import scipy

from simstudy.library.models.mixed.structure import Structure


class Dense:
    """The data of a fit, with each random term as its columns, level flags and factor."""

    def __init__(self, fit):
        model = fit.models[0]
        estimates, (values, vectors) = model.estimates, model.observed()
        self.y = vectors["response"].row(0)
        size, structure = len(self.y), Structure(estimates.random.design())
        self.weights = vectors["weights"].row(0) if "weights" in vectors else np.ones(size)
        self.offset = vectors["offset"].row(0) if "offset" in vectors else 0
        self.x = (
            model.layout.design(values, structure.width, estimates.terms).stacked[0, :, :size].T
        )
        self.coef, self.sigma = estimates.coef[0], estimates.field("sigma").data[0]
        self.link, self.terms = estimates.link, []
        for term in np.unique(structure.terms.term):
            own = np.flatnonzero(structure.terms.term == term)
            z, upper = np.linalg.qr(np.array([structure.columns[a][0, :size] for a in own]).T)
            labels = structure.labels[structure.factor_of(own[0])].row(0)
            factor = upper @ estimates.random.factor[0][np.ix_(own, own)]
            axes, sds, _ = np.linalg.svd(factor)
            sds[sds < 1e-9 * self.sigma] = 0
            self.terms.append((z @ axes, labels[:, np.newaxis] == np.unique(labels), sds))

    def _unit(self, term, a, b):
        """The derivative of the responses' covariance by one of a term's, counted twice."""
        z, flags, _ = self.terms[term]
        return (np.outer(z[:, a], z[:, b]) + np.outer(z[:, b], z[:, a])) * (1.0 * flags @ flags.T)

    def _entries(self):
        """Each term's lower triangle."""
        for term, (_, _, sds) in enumerate(self.terms):
            yield from ((term, a, b) for a in range(len(sds)) for b in range(a + 1))

    def _projections(self):
        v = np.diag(self.sigma**2 / self.weights)
        for term, (_, _, sds) in enumerate(self.terms):
            v += sum(sd**2 / 2 * self._unit(term, a, a) for a, sd in enumerate(sds))
        inverse = np.linalg.inv(v)
        phi = np.linalg.inv(self.x.T @ inverse @ self.x)
        solver = phi @ self.x.T @ inverse
        return inverse, inverse - inverse @ self.x @ solver, phi, solver

    def satterthwaite(self, reml):
        """Each coefficient's df, and those of the F test of all but the first."""
        inverse, p, phi, solver = self._projections()
        entries = [(term, a, b) for term, a, b in self._entries() if self.terms[term][2][b]]
        slopes = [self.terms[term][2][b] * self._unit(term, a, b) for term, a, b in entries]
        slopes.append(np.diag(1 / self.weights))
        traced, r = p if reml else inverse, p @ (self.y - self.x @ self.coef)
        products = [traced @ slope for slope in slopes]
        hessian = np.array([[-np.sum(one * other.T) for one in products] for other in products])
        hessian += 2 * (slopes @ r) @ p @ (slopes @ r).T
        for (k, (term, a, b)), (m, (other, c, d)) in itertools.product(
            enumerate(entries), repeat=2
        ):
            if (term, b) == (other, d):
                hessian[k, m] += np.sum((traced - np.outer(r, r)) * self._unit(term, a, c))

        def df(weights):
            gradient = slopes @ (weights @ solver) @ (weights @ solver)
            return (weights @ phi @ weights) ** 2 / (gradient @ np.linalg.solve(hessian, gradient))

        each = np.array([df(np.r_[0, axis]) for axis in np.linalg.eigh(phi[1:, 1:])[1].T])
        mean = np.sum(each / (each - 2))
        joint = 2 if each.min() <= 2 else 2 * mean / (mean - len(each))
        return [df(weights) for weights in np.eye(len(phi))], joint

    def kenward_roger(self):
        """Each coefficient's SE and df, and the F test of all but the first, with its df."""
        _, p, phi, solver = self._projections()
        slopes = [*itertools.starmap(self._unit, self._entries()), np.diag(1 / self.weights)]
        products = [p @ slope for slope in slopes]
        w = 2 * np.linalg.inv([[np.sum(one * other.T) for one in products] for other in products])
        halves = solver @ slopes
        adjusted = phi + 2 * np.einsum("kl,kin,ljn->ij", w, halves @ p, halves)

        def test(rows):
            q, gaps = len(rows), rows @ self.coef
            parts = np.linalg.inv(rows @ phi @ rows.T) @ rows @ halves @ solver.T @ rows.T
            a1, a2 = (
                np.einsum("kl,kii,ljj", w, parts, parts),
                np.einsum("kl,kij,lji", w, parts, parts),
            )
            b, g = (a1 + 6 * a2) / (2 * q), ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
            c1, c2, c3 = np.array([g, q - g, q + 2 - g]) / (3 * q + 2 * (1 - g))
            mean, variance = (
                1 / (1 - a2 / q),
                2 / q * (1 + c1 * b) / (1 - c2 * b) ** 2 / (1 - c3 * b),
            )
            df = 4 + (q + 2) / (q * variance / (2 * mean**2) - 1)
            f = gaps @ np.linalg.solve(rows @ adjusted @ rows.T, gaps) / q
            return f * df / (mean * (df - 2)), df

        picks = np.eye(len(phi))
        return (
            np.sqrt(np.diag(adjusted)),
            [test(pick[np.newaxis])[1] for pick in picks],
            test(picks[1:]),
        )

    def _moments(self, eta):
        """The mean, its derivative and the variance."""
        if self.link == "log":
            return (np.exp(eta),) * 3
        latent = {"logit": "logistic", "probit": "norm", "cloglog": "gumbel_l"}[self.link]
        latent = getattr(scipy.stats, latent)
        return latent.cdf(eta), latent.pdf(eta), latent.cdf(eta) * latent.sf(eta)

    def laplace_se(self):
        """From second differences of Laplace's approximation."""
        entries = [(term, a, b) for term, a, b in self._entries() if self.terms[term][2][b]]
        steps = 1e-3 * np.eye(len(entries) + len(self.coef))
        x, upper = np.linalg.qr(self.x)

        def deviance(move):
            factors = [np.diag(sds) for _, _, sds in self.terms]
            for (term, a, b), change in zip(entries, move, strict=False):
                factors[term][a, b] += change
            parts = zip(self.terms, factors, strict=True)
            z = np.hstack(
                [flags * column[:, None] for (z, flags, _), f in parts for column in (z @ f).T]
            )
            fixed, u = (
                self.offset + self.x @ self.coef + x @ move[len(entries) :],
                np.zeros(z.shape[1]),
            )
            for _ in range(60):
                mean, slope, variance = self._moments(fixed + z @ u)
                omega = np.eye(len(u)) + z.T * (self.weights * slope**2 / variance) @ z
                score = self.weights * (self.y - mean) * slope / variance
                step = np.linalg.solve(omega, z.T @ score - u)
                u += step / max(1, np.abs(z @ step).max())
                if np.abs(step).max() < 1e-12:
                    break
            rest = -mean if self.link == "log" else scipy.special.xlog1py(1 - self.y, -mean)
            loglik = self.weights @ (self.y * np.log(mean) + rest)
            return u @ u + np.linalg.slogdet(omega)[1] - 2 * loglik

        def second(a, b):
            return (deviance(a + b) - deviance(a - b) - deviance(b - a) + deviance(-a - b)) / 4e-6

        covariance = 2 * np.linalg.inv([[second(a, b) for a in steps] for b in steps])
        back = np.linalg.inv(upper)
        return np.sqrt(np.diag(back @ covariance[len(entries) :, len(entries) :] @ back.T))
